#pragma once

#include <string>
#include <vector>

#include "tools/text/json.hpp"
#include "tools/validate/findings.hpp"

namespace samebit::validation {

/// With `all_layers`, lists every layer, and not only those that stand out.
std::string report_text(const Findings& findings, bool all_layers);
Json report_json(const Findings& findings);
/// One page that needs no other file.
std::string report_html(const Findings& findings);

// What the text and the page both say.

/// What follows the headline: the limits that are not met, the evidence, and the advice.
std::vector<std::string> details(const Findings& findings);
/// The measures that suit the output's kind, such as "agreement 99.98%; 12 of 65536 pixels changed".
std::string summarize_output(const OutputFinding& output);
/// Whether a limit that is broken is on one of those.
bool summary_fails(const OutputFinding& output);
/// How many layers were held against float64, and why the others were not.
std::string summarize_layers(const Findings& findings);
/// `format_error`, or a dash.
std::string format_figure(const std::optional<double>& figure);

// The drawings of the page, as HTML. Each is empty where there is nothing to draw.

/// Makes any text safe in an element or a quoted attribute.
std::string escaped(std::string_view words);
/// The same for a name, which may then break after its separators and nowhere else.
std::string breakable(std::string_view name);
std::string data_uri(std::string_view type, const std::vector<uint8_t>& bytes);
/// A section with the measures of a task's results, and with both sides' instances.
std::string results_section(const Findings& findings);
/// The errors along the layers.
std::string plot_errors(const Findings& findings);
/// Both sides' masks or keypoints over the picture, with the differences marked.
std::string draw_outputs(const Findings& findings);

}  // namespace samebit::validation
