// A folder that stands in for sysfs's list of PMUs.
#pragma once

// A cmocka test whose state is the path of an empty one.
#define PMU_TEST(name) cmocka_unit_test_setup_teardown(name, fake_pmu_make, fake_pmu_remove)
int fake_pmu_make(void **folder);
int fake_pmu_remove(void **folder);

void fake_pmu_write(const char *folder, const char *name, const char *text);
// Describes the Intel PT of a Skylake.
void fake_pmu_add_pt(const char *folder);
