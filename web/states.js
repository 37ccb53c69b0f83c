// Shows states and kinds of wait: in the legend, and on the flame graph's boxes.
import {element} from './dom.js';
import {formatShare, visible} from './format.js';
import {colorOf, largestFirst, swatch} from './palette.js';
import {numbersIn} from './settings.js';
import {sumOf} from './stacks.js';
import {showStates} from './toolbar.js';

const MIX_PX = 3;

/** @type {Record<string, string>} */
const MEANINGS = {
  'running': 'on a CPU',
  'runnable': 'ready to run, but queueing for a CPU',
  'lock': 'blocked on a mutex, a condition variable or another futex',
  'poll': 'blocked in poll, epoll or select',
  'child': 'waiting for a child process to end',
  'other wait': 'blocked for another reason, or an unknown one',
  'GIL': "waiting for the interpreter's global lock",
  'lost': 'in an unknown state, as a buffer overflowed',
};

/**
 * @param {{name: string}[]} categories
 * @param {import('./dataset.js').Dataset} data
 * @param {Float64Array} totals
 * @param {string} hide
 */
export function showLegend(categories, data, totals, hide) {
  const whole = sumOf(totals), hidden = data.isWallTime ? numbersIn(hide) : [];
  const shown = [...categories.keys()].filter(index => !hidden.includes(index));
  // A state that is shown alone stays in the legend even where it has no time.
  const listed = new Set([...largestFirst(totals), ...shown.length === 1 ? shown : []]);
  showStates([...listed].map(index => {
    const {name} = categories[index], weight = totals[index], share = formatShare(weight, whole);
    return {
      index,
      weight,
      name: data.isWallTime ? name : visible(data.event),
      mark: swatch(name),
      amount: weight < whole / 50 ? share : `${data.format(weight)}, ${share}`,
      title: `${data.format(weight)} ${data.isWallTime ? MEANINGS[name] || `blocked: ${name}` : 'in all'}.`,
    };
  }), data.isWallTime ? hide : '', data.isWallTime ? categories.length : 0);
}

/**
 * A box has the colour of most of its time, and the whole mix along its lower edge.
 * @param {{name: string}[]} categories
 * @param {(weight: number) => string} format
 * @param {import('./flame_tree.js').FlameTree} tree
 * @param {string} rootName
 * @returns {import('./flame.js').BoxStyle}
 */
export function stateStyle(categories, format, tree, rootName) {
  return {
    rootName,
    summary: ({width}) => `${format(width)}, ${formatShare(width, tree.root.width)}`,
    details: ({mix, width}) => largestFirst(mix).map(i => element('span', {}, swatch(categories[i].name),
      `${categories[i].name} `, element('span', {class: 'dim'}, `${format(mix[i])}, ${formatShare(mix[i], width)}`))),
    painter() {
      const colors = categories.map(({name}) => colorOf(name));
      return (context, {box, x, width}, y, height) => {
        const main = box.mix.indexOf(Math.max(...box.mix));
        let before = box.mix[main];
        context.fillStyle = colors[main];
        context.fillRect(x, y, width, height);
        for (const category of tree.categoryOrder) {
          const left = Math.round(width * before / box.width);
          before += category === main ? 0 : box.mix[category];
          const right = Math.round(width * before / box.width);
          if (right > left) {
            context.fillStyle = colors[category];
            context.fillRect(x + left, y + height - MIX_PX, right - left, MIX_PX);
          }
        }
      };
    },
  };
}
