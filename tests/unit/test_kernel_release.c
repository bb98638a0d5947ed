#include "tests/unit/support/support.h"

#include "kernel/kernel_release.h"

#define PLAIN "#1 SMP PREEMPT_DYNAMIC Wed Jun 28 09:12:31 UTC 2023"
#define DEBIAN(package) "#1 SMP PREEMPT_DYNAMIC Debian " package
#define SAFE(release, version) assert_false(kernel_release_can_freeze(release, version))
#define FREEZES(release, version) assert_true(kernel_release_can_freeze(release, version))

TEST(upstream_kernels_at_every_boundary)
{
	SAFE("5.15.0", PLAIN);
	SAFE("5.18.19", PLAIN);
	FREEZES("5.19.0-rc1", PLAIN);
	FREEZES("5.19.17", PLAIN);
	FREEZES("6.0.19", PLAIN);
	FREEZES("6.1.4", PLAIN);
	FREEZES("6.1.35", PLAIN);
	SAFE("6.1.36", PLAIN);
	SAFE("6.1.100+", PLAIN);
	FREEZES("6.2.16", PLAIN);
	FREEZES("6.3.9", PLAIN);
	SAFE("6.3.10", PLAIN);
	SAFE("6.4.0", PLAIN);
	SAFE("6.10.1", PLAIN);
	SAFE("6.19.0", PLAIN);
	SAFE("7.0.0", PLAIN);
	SAFE("7.1.3", PLAIN);
}

TEST(debian_gives_the_true_number_in_the_version)
{
	FREEZES("6.1.0-9-amd64", DEBIAN("6.1.27-1 (2023-05-08)"));
	SAFE("6.1.0-10-amd64", DEBIAN("6.1.37-1 (2023-07-03)"));
	SAFE("6.1.0-22-amd64", DEBIAN("6.1.94-1 (2024-06-21)"));
	FREEZES("6.1.0-0.deb11.7-amd64", DEBIAN("6.1.20-2~bpo11+1 (2023-04-23)"));
	SAFE("6.1.0-0.deb11.11-amd64", DEBIAN("6.1.38-4~bpo11+1 (2023-08-08)"));
	FREEZES("6.1.0-9-rt-amd64", "#1 SMP PREEMPT_RT Debian 6.1.27-1 (2023-05-08)");
	FREEZES("6.1.0-kali9-amd64", DEBIAN("6.1.27-1kali1 (2023-05-12)"));
	FREEZES("6.3.0-1-amd64", DEBIAN("6.3.7-1 (2023-06-12)"));
	SAFE("6.3.0-2-amd64", DEBIAN("6.3.11-1 (2023-07-01)"));
	SAFE("6.12.38+deb13-amd64", DEBIAN("6.12.38-1 (2025-07-16)"));
}

/* Ubuntu's later builds of 6.2 and of its OEM 6.1 may have the fix, but their names do not say. */
TEST(ubuntu_and_proxmox)
{
	SAFE("5.15.0-91-generic", "#101-Ubuntu SMP Tue Nov 14 13:30:08 UTC 2023");
	FREEZES("5.19.0-46-generic", "#47~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC");
	FREEZES("6.1.0-1036-oem", "#36-Ubuntu SMP PREEMPT_DYNAMIC");
	FREEZES("6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC");
	FREEZES("6.2.0-1018-azure", "#18~22.04.1-Ubuntu SMP");
	SAFE("6.5.0-14-generic", "#14~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC");
	SAFE("6.8.0-31-generic", "#31-Ubuntu SMP PREEMPT_DYNAMIC");
	SAFE("5.15.108-1-pve", "#1 SMP PVE 5.15.108-1 (2023-06-17T09:41Z)");
	FREEZES("6.2.16-3-pve", "#1 SMP PREEMPT_DYNAMIC PVE 6.2.16-3 (2023-06-17T05:58Z)");
	SAFE("6.8.12-4-pve", "#1 SMP PREEMPT_DYNAMIC PMX 6.8.12-4 (2024-11-06T15:04Z)");
}

TEST(red_hat_goes_by_the_build)
{
	SAFE("4.18.0-553.el8_10.x86_64", PLAIN);
	SAFE("5.14.0-70.13.1.el9_0.x86_64", PLAIN);
	SAFE("5.14.0-284.30.1.el9_2.x86_64", PLAIN);
	FREEZES("5.14.0-325.el9.x86_64", PLAIN);
	FREEZES("5.14.0-362.8.1.el9_3.x86_64", PLAIN);
	FREEZES("5.14.0-427.13.1.el9_4.x86_64", PLAIN);
	SAFE("5.14.0-503.11.1.el9_5.x86_64", PLAIN);
	SAFE("6.12.0-55.9.1.el10_0.x86_64", PLAIN);
	/* Other kernels for the same system keep upstream's numbers. */
	SAFE("5.15.0-300.163.18.el9uek.x86_64", PLAIN);
	FREEZES("6.1.12-1.el9.elrepo.x86_64", PLAIN);
}

TEST(other_distributions)
{
	FREEZES("6.0.7-301.fc37.x86_64", PLAIN);
	FREEZES("6.3.8-200.fc38.x86_64", PLAIN);
	SAFE("6.3.11-200.fc38.x86_64", PLAIN);
	FREEZES("6.1.25-37.47.amzn2023.x86_64", PLAIN);
	FREEZES("6.1.34-59.116.amzn2023.x86_64", PLAIN);
	SAFE("6.1.38-59.109.amzn2023.x86_64", PLAIN);
	SAFE("5.14.21-150500.55.39-default", PLAIN); /* SUSE */
	FREEZES("6.3.9-1-default", PLAIN);
	SAFE("6.4.0-150600.21-default", PLAIN);
	FREEZES("6.3.9-arch1-1", PLAIN);
	FREEZES("6.1.34-1-lts", PLAIN);
	SAFE("5.15.133+", PLAIN); /* Container-Optimized OS */
	SAFE("6.1.58+", PLAIN);
	SAFE("5.15.167.4-microsoft-standard-WSL2", PLAIN);
	FREEZES("6.1.21.2-microsoft-standard-WSL2+", PLAIN);
	SAFE("6.6.87.2-microsoft-standard-WSL2", PLAIN);
	FREEZES("6.1.29-linuxkit", PLAIN);
}

TEST(doubt_counts_as_danger)
{
	FREEZES("", "");
	FREEZES("custom", PLAIN);
	FREEZES("6", PLAIN);
	FREEZES("6.1", PLAIN);
	FREEZES("6.1.-40", PLAIN);
	FREEZES("2.6.61-9-amd64", PLAIN);
	FREEZES("5.14.0.el9", PLAIN);
	FREEZES("6.1.0-37-amd64", PLAIN);
	FREEZES("6.1.0-37-amd64", DEBIAN(""));
	FREEZES("6.1.0-37-amd64", DEBIAN("5.10.179-1"));
	FREEZES("6.1.27", DEBIAN("6.1.94-1"));
}
