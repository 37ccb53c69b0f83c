// The output of `dwell latency`.
#pragma once

#include <stdio.h>

#include "analysis/requests/request_groups.h"

void latency_write_json(FILE *out, const struct profile *profile, const struct request_groups *groups);
void latency_print(FILE *out, const struct profile *profile, const struct request_groups *groups);
