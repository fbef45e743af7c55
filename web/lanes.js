// The lanes under the time strip: when the collector, the JIT compiler and the CPU limit were busy.
import { byId, element, prepareCanvas, snap } from "./dom.js";
import { formatDuration, formatMoment, formatPercent } from "./format.js";
import { themeColor } from "./theme.js";
import { hideTooltip, showTooltip, tooltipRow } from "./tooltip.js";
/** @import { Timeline } from "./profile.js" */

const LANE_HEIGHT = 20;
const LEAST_MARK = 3;
// In the order of enum profile_track.
const LANE_TRACKS = [
  { label: "GC pauses", color: "gc" },
  { label: "Background GC", color: "runtime" },
  { label: "JIT", color: "jit" },
  { label: "CPU throttled", color: "native" },
];

export class Lanes {
  #canvas = byId("lanes", HTMLCanvasElement);
  #left = 0;
  #pixelsPerNs = 1;
  #timeline;
  #tracks;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.#timeline = timeline;
    this.#tracks = LANE_TRACKS.map((track, index) => ({ ...track, index }))
      .filter(({ index }) => timeline.slices.some(({ busy_ns: busy }) => busy[index]));
    this.#canvas.hidden = this.#tracks.length === 0;
    this.#canvas.style.height = `${this.#tracks.length * LANE_HEIGHT + 4}px`;
    this.#canvas.ariaLabel = `Over time: ${this.#tracks.map(({ label }) => label).join(", ")}`;
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event));
    this.#canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const { slice_ns: width, slices } = this.#timeline;
    const time = (event.offsetX - this.#left) / this.#pixelsPerNs;
    /** @param {{start_ns: number}} slice */
    const distance = (slice) => Math.abs(slice.start_ns + width / 2 - time);
    const slice = slices.reduce((best, one) => (distance(one) < distance(best) ? one : best));
    if (distance(slice) > width / 2 + LEAST_MARK / this.#pixelsPerNs) {
      hideTooltip();
      return;
    }
    const { start_ns: start, busy_ns: busy, longest_pause: pause } = slice;
    showTooltip([
      element("div", "name", `${formatMoment(start)} – ${formatMoment(start + width)}`),
      ...this.#tracks.filter(({ index }) => busy[index]).map(({ label, index }) => tooltipRow(
        "whole", label, `${formatDuration(busy[index])} · ${formatPercent(
          Math.min(busy[index], width), width)}`)),
      ...pause ? [tooltipRow("own", `Longest: ${pause.name}, ${pause.reason}`,
        formatDuration(pause.duration_ns))] : [],
    ], event);
  }

  /**
   * A mark is as high as the share of its slice that the track was busy for.
   * @param {number} left where time 0 is
   * @param {number} pixelsPerNs
   */
  paint(left, pixelsPerNs) {
    this.#left = left;
    this.#pixelsPerNs = pixelsPerNs;
    const context = prepareCanvas(this.#canvas);
    const { slice_ns: width, slices } = this.#timeline;
    context.font = context.font.replace("12px", "10px");
    this.#tracks.forEach(({ label, color, index }, lane) => {
      const floor = (lane + 1) * LANE_HEIGHT;
      context.fillStyle = themeColor(color);
      for (const slice of slices.filter(({ busy_ns: busy }) => busy[index])) {
        const share = Math.min(slice.busy_ns[index] / width, 1);
        const height = snap(LEAST_MARK + share * (LANE_HEIGHT - 2 - LEAST_MARK));
        const x = snap(left + slice.start_ns * pixelsPerNs);
        const end = snap(left + (slice.start_ns + width) * pixelsPerNs);
        context.fillRect(x, floor - height, Math.max(end - x, 1), height);
      }
      context.fillStyle = themeColor("muted");
      context.fillText(label, left + 4, floor - LANE_HEIGHT / 2 - 2);
    });
  }
}
