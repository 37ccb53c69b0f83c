// Weighted stacks, laid out flat so that any frame of any of them is one look-up away.

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} module
 * @property {boolean} isKernel
 * @property {boolean} isInlined
 * @property {string} [binary] Only where it has no symbol: the name for all such code of its binary.
 * @property {boolean} [isBinary] It stands for all of a binary's addresses.
 * @property {boolean} [isThread] It stands for the threads of a name.
 *
 * A site is a line of a function. A node is a site and its callers: node N is row N - 1, and 0 is none.
 * @typedef {object} Code
 * @property {Func[]} functions
 * @property {Uint32Array} siteFunction
 * @property {(site: number) => string} sourceLineOf The file and line, or ''.
 * @property {Uint32Array} nodeDistance How far before the node its caller is.
 * @property {Uint32Array} nodeSite
 * @property {Uint32Array} nodeFolded The same stack without an interpreter's own frames, or 0 if it has none.
 *
 * An entry is one stack in one category. Its sites run from the leaf to the root.
 * @typedef {object} Stacks
 * @property {Code} code
 * @property {Uint32Array} sites
 * @property {Uint32Array} first Where each entry's sites begin.
 * @property {Uint32Array} depth How many it has.
 * @property {number[]} category
 * @property {number[]} group For each entry, the pseudo-function of its thread's name, above its root. May be empty.
 *
 * @typedef {Stacks & {weight: Float64Array, categoryCount: number}} Weighted
 */

/**
 * The same code with one function, as `[libfoo.so]`, for all the addresses of each binary that have no symbol.
 * The functions are added even if they are not used, so that every function keeps its number.
 * @param {Code} code
 * @param {boolean} keepAddresses
 * @returns {Code}
 */
export function withBinaries(code, keepAddresses) {
  const functions = [...code.functions], ofBinary = new Map();
  const replacement = code.functions.map(({module, binary, isKernel}, func) => {
    if (binary && !ofBinary.has(binary))
      ofBinary.set(binary, functions.push({name: binary, module, isKernel, isInlined: false, isBinary: true}) - 1);
    return binary && !keepAddresses ? ofBinary.get(binary) : func;
  });
  return {...code, functions, siteFunction: code.siteFunction.map(func => replacement[func])};
}

/**
 * A node's sites, from the leaf.
 * @param {Code} code
 * @param {number} node
 * @param {boolean} withKernel Without, kernel frames are kept only in stacks that have no others.
 * @param {boolean} withNative Whether an interpreter's own frames are kept.
 * @returns {number[]}
 */
export function sitesOf(code, node, withKernel, withNative) {
  const sites = [];
  let hasKernel = false, callee = null;
  for (let at = !withNative && code.nodeFolded[node - 1] || node; at; at -= code.nodeDistance[at - 1]) {
    const site = code.nodeSite[at - 1], func = code.functions[code.siteFunction[site]];
    if (func.isKernel && !withKernel)
      hasKernel = true;
    else if (func !== callee || !func.isBinary)
      sites.push(site);
    callee = func;
  }
  const isBare = !sites.length || code.functions[code.siteFunction[sites[0]]].name === '[truncated]';
  return hasKernel && isBare ? sitesOf(code, node, true, withNative) : sites;
}

/**
 * @param {Code} code
 * @param {{node: number[], category: number[], group: number[]}} entries
 * @param {boolean} withKernel
 * @param {boolean} withNative
 * @returns {Stacks}
 */
export function flatten(code, {node, category, group}, withKernel, withNative) {
  const first = new Uint32Array(node.length), depth = new Uint32Array(node.length);
  const entryOfNode = new Int32Array(code.nodeSite.length + 1).fill(-1);
  let sites = new Uint32Array(1024), used = 0;
  for (let entry = 0; entry < node.length; entry++) {
    const alike = entryOfNode[node[entry]];
    if (alike >= 0) {
      first[entry] = first[alike];
      depth[entry] = depth[alike];
      continue;
    }
    const found = sitesOf(code, node[entry], withKernel, withNative);
    if (used + found.length > sites.length) {
      const smaller = sites;
      sites = new Uint32Array(2 * (used + found.length));
      sites.set(smaller);
    }
    sites.set(found, used);
    entryOfNode[node[entry]] = entry;
    first[entry] = used;
    depth[entry] = found.length;
    used += found.length;
  }
  return {code, sites, first, depth, category, group};
}

/**
 * The function that is `level` calls from an entry's leaf, or -1 past either end.
 * @param {Stacks} stacks
 * @param {number} entry
 * @param {number} level
 */
export function functionAt(stacks, entry, level) {
  const depth = stacks.depth[entry];
  if (level >= 0 && level < depth)
    return stacks.code.siteFunction[stacks.sites[stacks.first[entry] + level]];
  return level === depth && stacks.group.length ? stacks.group[entry] : -1;
}

/**
 * Which functions a search finds, or null without one.
 * @param {Code} code
 * @param {string} search Some text in either case, or a regular expression between slashes.
 */
export function searchFunctions(code, search) {
  const lower = search.toLowerCase();
  /** @type {(name: string) => boolean} */
  let matches = name => name.toLowerCase().includes(lower);
  try {
    const pattern = /^\/.+\/$/.test(search) && new RegExp(search.slice(1, -1));
    if (pattern)
      matches = name => pattern.test(name);
  } catch (error) {
    // An expression that is not valid is looked for as text.
  }
  return search ? Uint8Array.from(code.functions, ({name}) => Number(matches(name))) : null;
}

/**
 * The weight in each category of the stacks that have a found function, each counted once.
 * @param {Weighted} stacks
 * @param {Uint8Array} found
 */
export function matchedMix(stacks, found) {
  const mix = new Float64Array(stacks.categoryCount);
  for (let entry = 0; entry < stacks.weight.length; entry++) {
    let level = stacks.weight[entry] ? stacks.depth[entry] : -1;
    while (level >= 0 && !found[functionAt(stacks, entry, level)])
      level--;
    if (level >= 0)
      mix[stacks.category[entry]] += stacks.weight[entry];
  }
  return mix;
}

/** @param {Iterable<number>} numbers */
export function sumOf(numbers) {
  let sum = 0;
  for (const number of numbers)
    sum += number;
  return sum;
}
