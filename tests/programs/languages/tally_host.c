/* Runs tally.go as a shared library. */
void run_tally(void);

int main(void)
{
	run_tally();
	return 0;
}
