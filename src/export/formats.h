// The writers behind export_formats, one file each. Private to this folder.
#pragma once

#include "export/export.h"

typedef void export_writer(const struct profile *profile, const struct export_options *options,
                           FILE *out);

export_writer export_chromium;
export_writer export_collapsed;
export_writer export_html;
export_writer export_json;
export_writer export_pprof;
export_writer export_speedscope;
export_writer export_summary;

// The series that the options pick; an empty one, whose kind is "", if the profile has none.
const struct profile_series *export_series(const struct profile *profile,
                                           const struct export_options *options);
