// The sortable table of methods. It makes only the first rows, and more on request.
import { byId, element, swatch } from "./dom.js";
import { formatAmount, formatCount, formatPercent, formatSource } from "./format.js";
/** @import { Method } from "./profile.js" */
/** @import { MethodRow, Tally } from "./tally.js" */

const ROWS_AT_ONCE = 100;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(row: MethodRow, method: Method) => number | string} value
 */

/** @type {Column[]} */
const tableColumns = [
  { key: "self", title: "Self", value: (row) => row.self },
  { key: "total", title: "Total", value: (row) => row.total },
  { key: "name", title: "Method", value: (_, method) => method.name },
  { key: "module", title: "Module", value: (_, method) => method.module },
  { key: "source", title: "Source", value: (row, method) => formatSource(method.file, row.line) },
];

export class MethodTable {
  #body = byId("methods", HTMLElement);
  #more = byId("more", HTMLButtonElement);
  #column = tableColumns[0];
  #descending = true;
  #limit = ROWS_AT_ONCE;
  #current = -1;
  #stale = false;
  /** @type {MethodRow[]} */
  #rows = [];
  /** @type {Uint8Array | null} */
  #matches = null;
  #tally;
  #onPick;

  /**
   * @param {Tally} tally
   * @param {(method: number) => void} onPick
   */
  constructor(tally, onPick) {
    this.#tally = tally;
    this.#onPick = onPick;
    byId("columns", HTMLElement).append(...tableColumns.map((column) => {
      const heading = element("th", column.key, element("button", "", column.title));
      heading.addEventListener("click", () => {
        const numeric = column.key === "self" || column.key === "total";
        this.#descending = column === this.#column ? !this.#descending : numeric;
        this.#column = column;
        this.#sort();
      });
      return heading;
    }));
    this.#more.addEventListener("click", () => {
      this.#limit *= 4;
      this.#renderSoon();
    });
  }

  /** @param {Tally} tally */
  show(tally) {
    this.#tally = tally;
    this.#rows = (tally.profile.diff ?? tally).methodRows();
    this.#sort();
  }

  /** @param {Uint8Array | null} matches the only methods to list */
  narrow(matches) {
    this.#matches = matches;
    this.#renderSoon();
  }

  /** @param {number} method the one to mark and scroll to, or -1 */
  point(method) {
    this.#current = method;
    this.#renderSoon();
    queueMicrotask(() => {
      this.#body.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    });
  }

  #sort() {
    const { methods } = this.#tally.profile;
    const sign = this.#descending ? -1 : 1;
    this.#rows = this.#rows
      .map((row) => {
        const value = this.#column.value(row, methods[row.method]);
        return { row, key: typeof value === "string" ? value.toLowerCase() : value };
      })
      .sort((a, b) => Number(a.key === "") - Number(b.key === "")
        || sign * (Number(a.key > b.key) - Number(a.key < b.key))
        || b.row.total - a.row.total)
      .map(({ row }) => row);
    for (const heading of byId("columns", HTMLElement).children) {
      const order = this.#descending ? "descending" : "ascending";
      if (heading.className === this.#column.key) {
        heading.setAttribute("aria-sort", order);
      } else {
        heading.removeAttribute("aria-sort");
      }
    }
    this.#limit = ROWS_AT_ONCE;
    this.#renderSoon();
  }

  /**
   * @param {Column} column
   * @param {MethodRow} row
   */
  #makeCell(column, row) {
    const { profile, series, total } = this.#tally;
    const method = profile.methods[row.method];
    const value = column.value(row, method);
    const cell = element("td", column.key);
    if (typeof value === "number" && profile.diff) {
      profile.diff.fillCell(cell, row.method, column.key === "self" ? "self" : "total");
    } else if (typeof value === "number") {
      cell.append(element("small", "", value ? formatAmount(series, value) : ""),
        element("span", "", formatPercent(value, total)));
      cell.style.setProperty("--share", `${100 * value / total}%`);
    } else {
      cell.append(column.key === "name" ? swatch(profile.kindOf(row.method).key) : "", value);
      cell.title = column.key === "source" ? method.file : value;
    }
    return cell;
  }

  /** @param {MethodRow} row */
  #makeRow(row) {
    const made = element("tr", "", ...tableColumns.map((column) => this.#makeCell(column, row)));
    made.tabIndex = 0;
    made.dataset.method = String(row.method);
    if (row.method === this.#current) {
      made.setAttribute("aria-current", "true");
    }
    made.addEventListener("click", () => this.#onPick(row.method));
    made.addEventListener("keydown", (event) => {
      const next = event.key === "ArrowDown" ? made.nextSibling
        : event.key === "ArrowUp" && made.previousSibling;
      if (next instanceof HTMLElement) {
        event.preventDefault();
        next.focus();
      } else if (event.key === "Enter") {
        made.click();
      }
    });
    return made;
  }

  /** One action can change several things, and laying the table out is the page's slowest step. */
  #renderSoon() {
    this.#stale = true;
    queueMicrotask(() => {
      if (this.#stale) {
        this.#stale = false;
        this.#render();
      }
    });
  }

  #render() {
    const matches = this.#matches;
    const rows = matches ? this.#rows.filter((row) => matches[row.method]) : this.#rows;
    const shown = rows.filter((row, index) => index < this.#limit || row.method === this.#current);
    const focused = this.#body.querySelector(":focus")?.getAttribute("data-method");
    const made = shown.map((row) => this.#makeRow(row));
    const fragment = document.createDocumentFragment();
    made.forEach((row) => fragment.append(row));
    this.#body.replaceChildren(fragment);
    made.find((row) => row.dataset.method === focused)?.focus({ preventScroll: true });
    this.#more.hidden = shown.length === rows.length;
    this.#more.textContent = `Show more of ${formatCount(rows.length)} methods`;
  }
}
