// The boxes of a flame graph. A box's children are worked out only once it is wide enough to see.
import {largestFirst} from './palette.js';
import {functionAt} from './stacks.js';

/**
 * @typedef {object} Box
 * @property {Box | null} parent
 * @property {number} func -1 for the root.
 * @property {number} level 0 for the root.
 * @property {number} from Its entries are the `count` that start at this index of the tree's `order`.
 * @property {number} count
 * @property {number} width
 * @property {number[]} mix Its weight in each category.
 * @property {Box[] | null} children
 *
 * @typedef {{box: Box, x: number, width: number}} Placed
 */

const NARROWEST_PX = 1;

export class FlameTree {
  /**
   * @param {import('./stacks.js').Weighted} stacks
   * @param {boolean} inverted
   * @param {(mix: number[]) => number} widthOf
   */
  constructor(stacks, inverted, widthOf) {
    this.stacks = stacks;
    this.inverted = inverted;
    this.widthOf = widthOf;
    this.order = new Uint32Array(stacks.weight.length);
    this.spare = new Uint32Array(this.order.length);
    this.partOfEntry = new Uint32Array(this.order.length);
    this.partOfFunction = new Uint32Array(stacks.code.functions.length + 1);
    this.root = this.newBox(null, -1);
    for (let entry = 0; entry < stacks.weight.length; entry++) {
      this.root.mix[stacks.category[entry]] += stacks.weight[entry];
      if (stacks.weight[entry])
        this.order[this.root.count++] = entry;
    }
    this.root.width = widthOf(this.root.mix);
    this.categoryOrder = largestFirst(this.root.mix);
  }

  /**
   * @param {Box | null} parent
   * @param {number} func
   * @returns {Box}
   */
  newBox(parent, func) {
    const mix = new Array(this.stacks.categoryCount).fill(0);
    return {parent, func, level: parent ? parent.level + 1 : 0, from: 0, count: 0, width: 0, mix, children: null};
  }

  /**
   * Divides a box's entries by their next function. Those that end in it go under -1.
   * @param {Box} box
   */
  divide(box) {
    const {stacks, order, spare, partOfEntry, partOfFunction} = this, end = box.from + box.count;
    const outermost = stacks.group.length ? 0 : 1;
    /** @type {Box[]} */
    const parts = [];
    for (let i = box.from; i < end; i++) {
      const entry = order[i];
      const func = functionAt(stacks, entry, this.inverted ? box.level : stacks.depth[entry] - outermost - box.level);
      // The table is not cleared between boxes, so an index counts only if that part has this function.
      let index = partOfFunction[func + 1];
      if (index >= parts.length || parts[index].func !== func)
        index = partOfFunction[func + 1] = parts.push(this.newBox(box, func)) - 1;
      partOfEntry[i] = index;
      parts[index].count++;
      parts[index].mix[stacks.category[entry]] += stacks.weight[entry];
    }
    let filled = box.from;
    for (const part of parts)
      part.from = filled += part.count;
    for (let i = end - 1; i >= box.from; i--)
      spare[--parts[partOfEntry[i]].from] = order[i];
    for (let i = box.from; i < end; i++)
      order[i] = spare[i];
    return parts;
  }

  /**
   * A box's children, grouped by colour, and within a colour the widest first.
   * @param {Box} box
   * @returns {Box[]}
   */
  childrenOf(box) {
    if (!box.children) {
      const children = this.divide(box).filter(child => child.func >= 0);
      const ranked = children.map(child => {
        child.width = this.widthOf(child.mix);
        return {child, rank: this.rankOf(child.mix)};
      });
      box.children = ranked.sort((a, b) => a.rank - b.rank || b.child.width - a.child.width).map(({child}) => child);
    }
    return box.children;
  }

  /** @param {number[]} mix */
  rankOf(mix) {
    return this.stacks.group.length ? this.categoryOrder.indexOf(mix.indexOf(Math.max(...mix))) : 0;
  }

  /**
   * The box that this path of functions leads to, or the deepest one on the path that exists.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;
    for (const func of path) {
      const child = this.childrenOf(box).find(each => each.func === func && each.width > 0);
      if (!child)
        break;
      box = child;
    }
    return box;
  }

  /**
   * Rows of boxes from the root down, with `zoomed` as wide as the graph.
   * @param {Box} zoomed
   * @param {number} width
   * @param {number} rowCount Deeper rows are left out.
   * @returns {Placed[][]}
   */
  layOut(zoomed, width, rowCount) {
    const rows = boxesTo(zoomed).map(box => [{box, x: 0, width}]);
    const scale = width / zoomed.width;
    for (let row = rows[zoomed.level]; rows.length < rowCount; rows.push(row)) {
      row = row.flatMap(({box, x}) => this.childrenOf(box).flatMap(child => {
        const placed = {box: child, x, width: child.width * scale};
        x += placed.width;
        return placed.width >= NARROWEST_PX ? [placed] : [];
      }));
      if (!row.length)
        break;
    }
    return rows;
  }
}

/**
 * From the root to the box itself.
 * @param {Box} box
 */
export function boxesTo(box) {
  const boxes = [];
  for (let at = /** @type {Box | null} */ (box); at; at = at.parent)
    boxes.push(at);
  return boxes.reverse();
}
