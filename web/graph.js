// The flame graph as a control: zoom, pointer, keys and scrolling. The canvas is only as tall as
// the view, since a deep stack would outgrow the tallest canvas that a browser allows.
import { byId, onResize, prepareCanvas } from "./dom.js";
import { formatPercent, formatWeight } from "./format.js";
import { ROW_HEIGHT, layOutRows, paintRows } from "./graph_paint.js";
import { hideTooltip, showFrameTooltip } from "./tooltip.js";
/** @import { Frame } from "./frames.js" */
/** @import { Box } from "./graph_paint.js" */

const SEARCH_BUDGET = 1e6;
const NARROWEST_REVEALED = 8;

export class FlameGraph {
  #viewport = byId("viewport", HTMLElement);
  #canvas = byId("graph", HTMLCanvasElement);
  /** @type {Box[][]} */
  #rows = [];
  /** @type {Frame | null} */
  #hovered = null;
  /** @type {Uint8Array | null} */
  #marks = null;
  #root;
  #zoom;
  #cursor;
  #onZoom;

  /**
   * @param {Frame} root
   * @param {(frame: Frame) => void} onZoom called when the reader zooms
   */
  constructor(root, onZoom) {
    this.#root = this.#zoom = this.#cursor = root;
    this.#onZoom = onZoom;
    onResize(this.#viewport, () => this.#layOut());
    this.#viewport.addEventListener("scroll", () => this.#hover(null));
    this.#viewport.addEventListener("focus", () => this.paint());
    this.#viewport.addEventListener("blur", () => this.paint());
    this.#viewport.addEventListener("keydown", (event) => this.#press(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", () => this.#hover(null));
    this.#canvas.addEventListener("click", (event) => {
      const frame = this.#frameAt(event);
      if (frame) {
        this.#zoomTo(frame);
      }
    });
  }

  get zoomed() {
    return this.#zoom !== this.#root;
  }

  /**
   * Shows another tree, and keeps the zoom as far as its path exists there.
   * @param {Frame} root
   */
  show(root) {
    const alike = root.inverted === this.#root.inverted;
    this.#zoom = this.#cursor = alike ? root.follow(this.#zoom) : root;
    this.#root = root;
    this.#layOut();
    if (!alike) {
      this.#viewport.scrollTop = 0;
    }
  }

  /** @param {Uint8Array | null} marks the methods to pick out */
  mark(marks) {
    this.#marks = marks;
    this.paint();
  }

  zoomOut() {
    this.#zoomTo(this.#root);
  }

  /** Brings the widest marked frame into view, zooming if it is out of sight or too thin. */
  revealMarked() {
    const marks = this.#marks;
    const inView = marks && this.#zoom.widest(marks, SEARCH_BUDGET);
    const frame = inView ?? (marks && this.#root.widest(marks, SEARCH_BUDGET));
    if (!frame) {
      return;
    }
    const least = NARROWEST_REVEALED / this.#viewport.clientWidth;
    if (!inView || frame.total < least * this.#zoom.total) {
      this.#zoom = frame.path().find((outer) => frame.total >= least * outer.total) ?? frame;
      this.#layOut();
    }
    this.#moveCursor(frame, 3);
  }

  paint() {
    const cursor = this.#viewport.matches(":focus-visible") ? this.#cursor : null;
    paintRows(prepareCanvas(this.#canvas), this.#rows, this.#viewport.scrollTop,
      { zoom: this.#zoom, marks: this.#marks, outlined: [this.#hovered, cursor] });
  }

  #layOut() {
    this.#rows = layOutRows(this.#zoom, this.#viewport.clientWidth);
    byId("extent", HTMLElement).style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    byId("empty", HTMLElement).hidden = this.#rows.length > 0;
    this.#canvas.style.height = `${this.#viewport.clientHeight}px`;
    this.#describeCursor();
    this.#hover(null);
  }

  #describeCursor() {
    const { name, total, parent, tally } = this.#cursor;
    const hasTime = tally.series.event !== "heap" && !tally.profile.diff;
    byId("status", HTMLElement).textContent = parent
      ? `${name} · ${formatPercent(total, tally.total)} · ${formatWeight(tally.series, total)}`
      : `Click a frame to zoom.${hasTime ? " Drag across the time strip to select a range." : ""}`;
  }

  /**
   * @param {Frame} frame
   * @param {number} margin rows to keep in view on both sides
   */
  #moveCursor(frame, margin) {
    this.#cursor = frame;
    const { scrollTop, clientHeight } = this.#viewport;
    const lowest = (frame.depth + 1 + margin) * ROW_HEIGHT - clientHeight;
    const highest = (frame.depth - margin) * ROW_HEIGHT;
    this.#viewport.scrollTop = Math.min(Math.max(scrollTop, lowest), highest);
    this.#describeCursor();
    this.paint();
  }

  /** @param {Frame} frame */
  #zoomTo(frame) {
    this.#zoom = frame;
    this.#layOut();
    this.#moveCursor(frame, 0);
    this.#onZoom(frame);
  }

  /** @param {MouseEvent} event */
  #frameAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#viewport.scrollTop) / ROW_HEIGHT)];
    return row?.find((box) => offsetX >= box.left && offsetX < box.left + box.width)?.frame ?? null;
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const frame = event && this.#frameAt(event);
    if (event && frame) {
      showFrameTooltip(frame, event);
    } else {
      hideTooltip();
    }
    if (frame !== this.#hovered || !event) {
      this.#hovered = frame;
      this.#canvas.style.cursor = frame ? "pointer" : "";
      this.paint();
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const cursor = this.#cursor;
    /** @param {number} depth */
    const drawn = (depth) => this.#rows[depth]?.flatMap((box) => box.frame ?? []) ?? [];
    const row = drawn(cursor.depth);
    /** @param {Frame | null | undefined} frame */
    const move = (frame) => this.#moveCursor(frame ?? cursor, 1);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: () => move(cursor.parent),
      ArrowDown: () => move(drawn(cursor.depth + 1).find((frame) => frame.parent === cursor)),
      ArrowLeft: () => move(row[row.indexOf(cursor) - 1]),
      ArrowRight: () => move(row[row.indexOf(cursor) + 1]),
      Enter: () => this.#zoomTo(cursor),
      Backspace: () => this.#zoomTo(this.#zoom.parent ?? this.#root),
    };
    const action = actions[event.key];
    if (action && !event.altKey && !event.metaKey) {
      event.preventDefault();
      action();
    }
  }
}
