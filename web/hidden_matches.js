// Says where a search's matches are when none is in view, and what would show them.
import {SLICE_IDLE} from './dataset.js';
import {threadTitle} from './recording.js';
import {NO_FILTERS} from './settings.js';

// What hides a match, as bits. The match with the least sum is offered.
const BY_INTERPRETER = 1, BY_KERNEL = 2, BY_ADDRESSES = 4, BY_IDLENESS = 8, BY_FILTERS = 16, NOT_FOUND = 255;

/**
 * For each node, what hides the best match among its frames.
 * @param {import('./stacks.js').Code} code
 * @param {Uint8Array} found
 * @param {import('./settings.js').Settings} settings
 */
function hindrances({functions, siteFunction, nodeSite, nodeDistance}, found, settings) {
  const ofNode = new Uint8Array(nodeSite.length + 1).fill(NOT_FOUND);
  for (let node = 1; node < ofNode.length; node++) {
    const func = siteFunction[nodeSite[node - 1]], {isKernel, binary} = functions[func];
    const own = (isKernel && !settings.kernel ? BY_KERNEL : 0) | (binary && !settings.addresses ? BY_ADDRESSES : 0);
    ofNode[node] = Math.min(found[func] ? own : NOT_FOUND, ofNode[node - nodeDistance[node - 1]]);
  }
  return ofNode;
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./dataset.js').Dataset} data
 * @param {Float64Array} weights Of each slice under the filters, with idle waits.
 * @param {Uint8Array} found
 * @param {import('./settings.js').Settings} settings
 * @returns {{text: string, changes: Partial<import('./settings.js').Settings>} | null}
 */
export function findHiddenMatch(recording, data, weights, found, settings) {
  const {code, groupOfName} = recording, ofNode = hindrances(code, found, settings);
  let least = NOT_FOUND, thread = -1;
  for (let i = 0; i < data.length; i++) {
    const node = data.node[i], folded = !settings.native && code.nodeFolded[node - 1] || node;
    const ofFrames = found[groupOfName[data.name[i]]] ? 0 : Math.min(ofNode[folded], ofNode[node] | BY_INTERPRETER);
    const by = ofFrames | (data.flags[i] & SLICE_IDLE && !settings.idle ? BY_IDLENESS : 0) |
      (weights[i] ? 0 : BY_FILTERS);
    if (by < least)
      [least, thread] = [by, data.thread[i]];
  }
  if (thread < 0)
    return null;
  const reasons = [
    {bit: BY_FILTERS, text: `outside the filters, as in ${threadTitle(recording, thread)}`, changes: NO_FILTERS},
    {bit: BY_IDLENESS, text: `in idle waits, as of ${threadTitle(recording, thread)}`, changes: {idle: '1'}},
    {bit: BY_KERNEL, text: 'in kernel frames', changes: {kernel: '1'}},
    {bit: BY_INTERPRETER, text: "in the interpreter's frames", changes: {native: '1'}},
    {bit: BY_ADDRESSES, text: 'in addresses', changes: {addresses: '1'}},
  ].filter(({bit}) => least & bit);
  return reasons.length ?
    {text: `Only ${reasons[0].text}`, changes: Object.assign({}, ...reasons.map(({changes}) => changes))} : null;
}
