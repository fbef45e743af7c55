// The end that `report` and `diff` share for heap snapshots: from an analysis to the screen, files
// and an exit status. Each function returns an exit status, and has said why if that is not 0.
#pragma once

#include "cli/outputs.h"
#include "export/heap.h"

// Finds out whether the planned outputs can be written, and have formats that fit.
int heap_answer_check(struct outputs *outputs, bool is_diff);
// The caller frees the analysis in any case.
int heap_answer_load(const char *path, struct heap_analysis *analysis);
int heap_answer_give(const struct heap_report *report, struct outputs *outputs);
// All three, for one snapshot. `why` is a type's name or a pattern, or NULL.
int heap_answer_report(const char *path, const char *why, struct outputs *outputs);
