// The sortable table of functions.
import {button, element} from './dom.js';
import {fileName} from './format.js';
import {mixBar} from './palette.js';
import {NO_PANEL, change} from './settings.js';
import {showTable, weightColumn} from './sortable_table.js';
import {functionAt, sumOf} from './stacks.js';

/** @typedef {ReturnType<typeof sumFunctions>} FunctionSums */

/**
 * Each function's own weight, and its weight with all that it calls. Recursion counts once.
 * @param {import('./stacks.js').Weighted} stacks
 */
export function sumFunctions(stacks) {
  const {functions} = stacks.code, {categoryCount} = stacks;
  const self = new Float64Array(functions.length), total = new Float64Array(functions.length);
  const mixes = new Float64Array(functions.length * categoryCount);
  const lastEntry = new Int32Array(functions.length).fill(-1);
  stacks.weight.forEach((weight, entry) => {
    for (let level = 0; weight && level < stacks.depth[entry]; level++) {
      const func = functionAt(stacks, entry, level);
      if (lastEntry[func] === entry)
        continue;
      lastEntry[func] = entry;
      self[func] += level ? 0 : weight;
      total[func] += weight;
      mixes[func * categoryCount + stacks.category[entry]] += weight;
    }
  });
  const mixOf = (/** @type {number} */ func) => mixes.subarray(func * categoryCount, (func + 1) * categoryCount);
  return {functions, self, total, mixOf, whole: sumOf(stacks.weight)};
}

/**
 * @param {import('./stacks.js').Func[]} functions
 * @param {number} func
 */
export function functionLink(functions, func) {
  const {name, isInlined, isKernel} = functions[func];
  return button({class: isInlined ? 'link inlined' : 'link', title: name},
    () => change({...NO_PANEL, function: String(func)}), isKernel ? `${name} [k]` : name);
}

/**
 * @param {FunctionSums} sums
 * @param {{name: string}[]} categories
 * @param {(weight: number) => string} format
 * @param {Uint8Array | null} found
 * @param {import('./settings.js').Settings} settings
 */
export function showFunctions({functions, self, total, mixOf, whole}, categories, format, found, settings) {
  const binaryOf = (/** @type {number} */ func) => fileName(functions[func].module);
  const listed = [...functions.keys()].filter(func => total[func] && (!found || found[func]));
  /** @type {import('./sortable_table.js').Column<number>[]} */
  const columns = [
    {...weightColumn('Self', func => self[func], format, whole), title: 'In the function itself'},
    {...weightColumn('Total', func => total[func], format, whole), title: 'In the function and all that it calls'},
    {name: 'States', look: 'bars optional', title: 'Of its total',
      cell: func => mixBar(categories, mixOf(func), whole)},
    {name: 'Function', key: 'name', look: '', value: func => functions[func].name,
      cell: func => functionLink(functions, func)},
    {name: 'Binary', key: 'module', look: 'name dim optional', value: binaryOf,
      cell: func => element('span', {title: functions[func].module}, binaryOf(func))},
  ];
  showTable(columns, listed.sort((a, b) => self[b] - self[a] || total[b] - total[a]), {
    sort: settings.sort, noun: 'function', ifNone: 'No function matches.',
    isCurrent: func => String(func) === settings.function,
  });
}
