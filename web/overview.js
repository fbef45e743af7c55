// The parts of the page that only tell: the heading, the figures, the caveats and the legend.
import { byId, element, swatch } from "./dom.js";
import { formatAmount, formatCount, formatDuration, formatPercent } from "./format.js";
/** @import { ProfileData, Series } from "./profile.js" */
/** @import { Tally } from "./tally.js" */

/**
 * @param {ProfileData} data
 * @param {Series} series
 */
function figuresOf(data, series) {
  const timed = series.unit === "samples" && series.period_ns > 0;
  const figures = [["Duration", formatDuration(data.duration_ns)]];
  if (series.event === "cpu" && timed) {
    figures.push(["CPU sampled", formatAmount(series, series.recorded)]);
    if (data.kernel_cpu_ns) {
      figures.push(["The kernel says", formatDuration(data.kernel_cpu_ns)]);
    }
  } else {
    figures.push([`Total ${series.event}`, formatAmount(series, series.recorded)]);
  }
  if (timed) {
    figures.push(["Samples", formatCount(series.recorded)]);
  }
  if (data.cgroup_throttled) {
    figures.push(["Periods throttled", formatPercent(data.cgroup_throttled, data.cgroup_periods)]);
  }
  return figures;
}

/**
 * @param {ProfileData} data
 * @param {Series} series
 */
export function showOverview(data, series) {
  const name = data.name || "Profile";
  document.title = `${name} · ${series.event} · dnprof`;
  byId("process", HTMLElement).textContent = name;
  const start = new Date(data.start_unix_ns / 1e6).toISOString().slice(0, 19).replace("T", " ");
  const rate = series.period_ns && `at ${Number((1e9 / series.period_ns).toFixed(1))} Hz`;
  byId("facts", HTMLElement).textContent = [
    `dnprof ${series.event} profile`,
    data.runtime && `.NET ${data.runtime}`,
    data.pid && `pid ${data.pid}`,
    data.start_unix_ns && `${start} UTC`,
    [series.engine && `${series.engine} engine`, rate].filter(Boolean).join(" "),
  ].filter(Boolean).join(" · ");

  byId("figures", HTMLElement).replaceChildren(...figuresOf(data, series).map(([label, value]) => (
    element("div", "", element("dt", "", label), element("dd", "", value)))));

  const caveats = byId("caveats", HTMLElement);
  const lines = series.caveats.split("\n").filter(Boolean);
  caveats.replaceChildren(...lines.map((line) => element("li", "", line)));
  caveats.hidden = lines.length === 0;
}

/** @param {Tally} tally */
export function showLegend({ profile, byKind, total }) {
  const used = new Set(profile.methods.map((method) => method.kind));
  byId("legend", HTMLElement).replaceChildren(...profile.data.kinds.flatMap((kind, index) => (
    used.has(index) || byKind[index]
      ? element("li", "", swatch(kind.key), `${kind.label} `,
        element("b", "", formatPercent(byKind[index], total)))
      : [])));
}
