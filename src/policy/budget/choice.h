/* Picks the functions that get lasting probes. Private to src/policy. */
#ifndef POLICY_BUDGET_CHOICE_H
#define POLICY_BUDGET_CHOICE_H

#include "policy/budget/account.h"

/* Follows the ranking and the review of the studies. Appends decisions. */
void choice_review(struct subjects *subjects, const struct account *whole,
		   decision_list *decisions);

#endif
