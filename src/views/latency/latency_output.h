// The output of `dwell latency`.
#pragma once

#include <stdio.h>

#include "analysis/requests/latency.h"

void latency_write_json(FILE *out, const struct selection *selection, const struct latency *latency);
void latency_print(FILE *out, const struct selection *selection, const struct latency *latency);
