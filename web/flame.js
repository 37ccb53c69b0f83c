// Draws the flame graph, and moves about in it by mouse and keyboard.
import {byId, hideTooltip, element, prepareCanvas, reveal, showStatus, showTooltip} from './dom.js';
import {boxesTo} from './flame_tree.js';
import {fileName} from './format.js';
import {colorOf} from './palette.js';
import {change, numberList} from './settings.js';

/**
 * @typedef {import('./flame_tree.js').FlameTree} FlameTree
 * @typedef {import('./flame_tree.js').Box} Box
 * @typedef {import('./flame_tree.js').Placed} Placed
 * @typedef {(context: CanvasRenderingContext2D, placed: Placed, y: number, height: number) => void} Painter
 *
 * How boxes are painted and described: by state in a recording, and by change in a comparison.
 * @typedef {object} BoxStyle
 * @property {string} rootName
 * @property {() => Painter} painter
 * @property {(box: Box) => string} summary
 * @property {(box: Box) => (Node | string)[]} details
 */

const BOX_PX = 20;
const ROWS_AHEAD = 8; // Laid out below the visible ones, so that there is something to scroll to.
const CALLER_WASH = '#fff7'; // Callers are paler in both themes, so that their dark labels stay readable.
const FLAME_FONT = '12px system-ui, sans-serif';

/**
 * As much of the text as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function shortened(context, text, width) {
  let fitted = text.slice(0, width / 3), length = fitted.length, measured;
  while (length > 1 && (measured = context.measureText(fitted).width) > width) {
    length = Math.min(length - 1, Math.floor(length * width / measured));
    fitted = `${text.slice(0, length)}…`;
  }
  return length > 1 || text.length === 1 ? fitted : '';
}

/**
 * Two rings, light and dark, of which one stands out against any box and the other against the page.
 * @param {CanvasRenderingContext2D} context
 * @param {Placed} placed
 * @param {number} y
 * @param {string[]} colors From the outside in.
 */
function paintCursor(context, {x, width}, y, [outer, inner]) {
  const rings = [{color: inner, inset: 2.5, lineWidth: 1}, {color: outer, inset: 1, lineWidth: 2}];
  for (const {color, inset, lineWidth} of rings) {
    context.strokeStyle = color;
    context.lineWidth = lineWidth;
    context.strokeRect(x + inset, y + inset, width - 2 * inset, BOX_PX - 1 - 2 * inset);
  }
}

/** @param {Box} box */
function zoomTo(box) {
  change({zoom: numberList(boxesTo(box).slice(1).map(({func}) => func))});
}

export class Flame {
  constructor() {
    this.scroller = byId('flame');
    this.canvas = byId('flame-canvas');
    /** @type {{tree: FlameTree, boxStyle: BoxStyle, found: Uint8Array | null, zoomed: Box} | null} */
    this.shown = null;
    /** @type {Placed[][]} */
    this.rows = [];
    /** @type {Box | null} The box that has the keyboard focus. */
    this.cursor = null;
    this.width = 0;
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
    this.scroller.onscroll = () => this.layOut();
    this.scroller.onkeydown = event => this.press(event);
    this.canvas.onmousemove = event => this.hover(event);
    this.canvas.onmouseleave = hideTooltip;
    this.canvas.onclick = event => {
      const box = this.boxAt(event);
      hideTooltip();
      if (box)
        zoomTo(box);
    };
  }

  /**
   * @param {FlameTree} tree
   * @param {BoxStyle} boxStyle
   * @param {Uint8Array | null} found
   * @param {Box} zoomed
   */
  show(tree, boxStyle, found, zoomed) {
    const moved = !this.shown || this.shown.zoomed !== zoomed;
    this.shown = {tree, boxStyle, found, zoomed};
    if (moved) {
      this.cursor = null;
      showStatus(zoomed.width ? this.describe(zoomed) : '');
    }
    this.layOut(moved);
  }

  hide() {
    this.shown = null;
  }

  /** @param {boolean} moved Whether to scroll to the zoomed box. */
  layOut(moved = false) {
    if (!this.shown)
      return;
    const {tree, zoomed} = this.shown, extent = byId('flame-extent');
    this.width = extent.clientWidth;
    const height = this.scroller.clientHeight;
    const top = moved ? Math.max(0, zoomed.level * BOX_PX - height / 3) : this.scroller.scrollTop;
    // Rows are added as they come near, which keeps a zoom quick in a deep graph.
    this.rows = zoomed.width ? tree.layOut(zoomed, this.width, (top + height) / BOX_PX + ROWS_AHEAD) : [];
    extent.style.height = `${Math.max(this.rows.length * BOX_PX, height)}px`;
    if (moved)
      this.scroller.scrollTop = top;
    this.paint();
  }

  /** @param {Box} box */
  functionOf(box) {
    const {tree, boxStyle} = /** @type {NonNullable<Flame['shown']>} */ (this.shown);
    const root = {name: boxStyle.rootName, module: '', isKernel: false, isInlined: false};
    return tree.stacks.code.functions[box.func] || root;
  }

  /** @param {Box} box */
  describe(box) {
    return this.shown ? `${this.functionOf(box).name}: ${this.shown.boxStyle.summary(box)}` : '';
  }

  paint() {
    if (!this.shown)
      return;
    const {boxStyle, found, zoomed} = this.shown, {scrollTop: top, clientHeight: height} = this.scroller;
    const context = prepareCanvas(this.canvas, this.width, height), paintBox = boxStyle.painter();
    const [text, page, onBox, match, onMatch] = ['text', 'page', 'on-box', 'match', 'on-match'].map(colorOf);
    context.textBaseline = 'middle';
    if (!this.rows.length) {
      context.font = FLAME_FONT;
      context.fillStyle = text;
      context.fillText('Nothing to show. Widen the range, or turn on more states or threads.', 0, BOX_PX);
    }
    for (const {box, x, width} of this.rows.slice(top / BOX_PX, (top + height) / BOX_PX + 1).flat()) {
      const y = box.level * BOX_PX - top, left = Math.round(x), isFound = found && found[box.func];
      const placed = {box, x: left, width: Math.max(1, Math.round(x + width) - left - (width > 3 ? 1 : 0))};
      context.fillStyle = match;
      if (isFound)
        context.fillRect(left, y, placed.width, BOX_PX - 1);
      else
        paintBox(context, placed, y, BOX_PX - 1);
      context.fillStyle = CALLER_WASH;
      if (box.level < zoomed.level && !isFound)
        context.fillRect(left, y, placed.width, BOX_PX - 1);
      context.fillStyle = isFound ? onMatch : onBox;
      if (width > 24)
        this.paintLabel(context, placed, y);
      if (box === this.cursor)
        paintCursor(context, placed, y, [text, page]);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Placed} placed
   * @param {number} y
   */
  paintLabel(context, {box, x, width}, y) {
    const {name, isInlined, isKernel, isThread} = this.functionOf(box);
    context.font = `${isInlined ? 'italic' : isThread || !box.parent ? 'bold' : ''} ${FLAME_FONT}`;
    const label = shortened(context, isKernel ? `${name} [k]` : name, width - 8);
    const labelWidth = context.measureText(label).width + 14;
    context.fillText(label, x + 4, y + BOX_PX / 2 - 1);
    context.font = FLAME_FONT;
    const summary = width - labelWidth > 80 && this.shown ? this.shown.boxStyle.summary(box) : '';
    context.globalAlpha = 0.85;
    if (labelWidth + context.measureText(summary).width + 4 < width)
      context.fillText(summary, x + labelWidth, y + BOX_PX / 2 - 1);
    context.globalAlpha = 1;
  }

  /** @param {MouseEvent} event */
  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / BOX_PX)] || [];
    const placed = row.find(({x, width}) => offsetX >= x && offsetX < x + width);
    return placed && placed.box;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);
    if (!box || !this.shown)
      return hideTooltip();
    const {name, module, isInlined, isThread} = this.functionOf(box), {boxStyle} = this.shown;
    const origin = isThread ? 'threads of this name' : `${isInlined ? 'inlined, ' : ''}${fileName(module)}`;
    const title = element('span', {}, element('b', {}, name), element('span', {class: 'dim'}, ` ${origin}`));
    showTooltip(event, [title, boxStyle.summary(box), ...boxStyle.details(box)]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.shown || !this.rows.length || event.altKey || event.ctrlKey || event.metaKey)
      return;
    const box = this.cursor || this.shown.zoomed;
    const boxesAt = (/** @type {number} */ level) => (this.rows[level] || []).map(placed => placed.box);
    const row = boxesAt(box.level);
    /** @type {Record<string, Box | null | undefined>} */
    const neighbours = {
      ArrowUp: box.parent,
      ArrowDown: boxesAt(box.level + 1).find(child => child.parent === box),
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    if (event.key === 'Enter' || event.key === 'Escape')
      return zoomTo(event.key === 'Enter' ? box : this.shown.tree.root);
    if (!(event.key in neighbours))
      return;
    event.preventDefault();
    this.cursor = neighbours[event.key] || box;
    const split = this.shown.boxStyle.details(this.cursor).map(line => element('span', {}, line).textContent);
    showStatus([this.describe(this.cursor), ...split].join('; '));
    reveal(this.scroller, this.cursor.level * BOX_PX, BOX_PX);
    this.layOut();
  }
}
