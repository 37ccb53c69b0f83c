// The panel of details on one slice or slow system call, with the jump to a wait's waker.
import {SLICE_BEGAN_EARLIER, SLICE_EXACT, SLICE_IDLE, SLICE_UNFINISHED} from './dataset.js';
import {button, element} from './dom.js';
import {counted, fileName, formatDuration, formatMoment} from './format.js';
import {swatch} from './palette.js';
import {threadTitle} from './recording.js';
import {NO_PANEL, change, indexIn} from './settings.js';
import {sitesOf} from './stacks.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {import('./settings.js').Settings} Settings
 */

const FRAMES_LISTED = 1000;

/**
 * The last slice of a thread that began before a time and passes a test, or -1.
 * @param {Dataset} data
 * @param {number} thread
 * @param {number} time
 * @param {(slice: number) => boolean} passes
 */
function lastBefore(data, thread, time, passes) {
  for (let i = data.first[thread + 1] - 1; i >= data.first[thread]; i--)
    if (data.start[i] < time && passes(i))
      return i;
  return -1;
}

/**
 * What the waker of a wait was doing as it ended it, or -1.
 * @param {Dataset} data
 * @param {number} wait
 */
function wakerSlice(data, wait) {
  const waker = data.wakerThread[wait] - 1, time = data.end[wait];
  if (waker < 0 || data.first[waker] === data.first[waker + 1])
    return -1;
  const running = lastBefore(data, waker, time, i => !data.category[i] && data.end[i] >= time);
  return Math.max(running >= 0 ? running : lastBefore(data, waker, time, () => true), data.first[waker]);
}

/**
 * @param {Dataset} data
 * @param {number} wait
 */
export function jumpToWaker(data, wait) {
  const slice = wakerSlice(data, wait);
  if (slice >= 0)
    change({...NO_PANEL, slice: String(slice), woke: String(wait)});
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 */
function sliceTitle({meta}, data, slice) {
  const {name, state} = meta.categories[data.category[slice]], weight = data.format(data.weight[slice]);
  const count = data.count[slice], noun = state === 'running' ? 'sample' : 'wait';
  const what = !data.isWallTime ? data.event : state === 'blocked' ? `blocked: ${name}` : name;
  const idle = data.flags[slice] & SLICE_IDLE ? ', idle' : '';
  const isSum = !(data.flags[slice] & SLICE_EXACT) && count;
  const least = data.flags[slice] & (SLICE_BEGAN_EARLIER | SLICE_UNFINISHED) ? 'At least ' : '';
  return element('b', {}, swatch(name),
    `${least}${weight} ${what}${idle}${isSum ? `, from ${counted(count, noun)}` : ''}`);
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 */
function wakerText(recording, data, slice) {
  const thread = data.wakerThread[slice] - 1;
  const name = thread >= 0 ? threadTitle(recording, thread) : recording.meta.strings[data.wakerName[slice]];
  return name && `Woken by ${name}`;
}

/**
 * A few lines, for a tooltip.
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 */
export function sliceSummary(recording, data, slice) {
  const {code} = recording;
  const names = sitesOf(code, data.node[slice], false, false).map(site => code.functions[code.siteFunction[site]])
    .filter(({binary}, i) => !binary || !i).slice(0, 4).map(({name}) => name);
  return [sliceTitle(recording, data, slice), element('span', {}, names.join(' ← ')),
    element('span', {class: 'dim'}, wakerText(recording, data, slice))];
}

/**
 * @param {Recording} recording
 * @param {string} title
 * @param {number} node
 * @param {Settings} settings
 */
function stackList({code}, title, node, settings) {
  const sites = sitesOf(code, node, Boolean(settings.kernel), Boolean(settings.native));
  const frames = sites.slice(0, FRAMES_LISTED).map(site => {
    const {name, isKernel, isInlined} = code.functions[code.siteFunction[site]], sourceLine = code.sourceLineOf(site);
    return element('li', {class: isInlined ? 'inlined' : ''}, isKernel ? `${name} [k]` : name,
      element('span', {class: 'dim', title: sourceLine}, sourceLine && ` ${fileName(sourceLine)}`));
  });
  return element('section', {}, element('h3', {}, title), element('ol', {}, ...frames));
}

/** @param {(string | Node)[]} lines Empty ones are left out. */
function paragraphs(...lines) {
  return lines.filter(line => line).map(line => element('p', {}, line));
}

/**
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 * @param {Settings} settings
 */
function slicePanel(recording, data, slice, settings) {
  const syscall = recording.meta.strings[data.syscall[slice]], awaited = recording.awaited[data.awaited[slice]].text;
  const resolution = Math.max((data.end[slice] - data.start[slice]) / 100, 1000);
  const [from, to] = [data.start[slice], data.end[slice]].map(ns => formatMoment(ns, resolution));
  const jump = button({class: 'primary', id: 'jump'}, () => jumpToWaker(data, slice), 'Jump to waker');
  return [
    element('h2', {}, sliceTitle(recording, data, slice)),
    ...paragraphs(
      `${threadTitle(recording, data.thread[slice])}, ${from} to ${to}`,
      syscall ? `In ${syscall}${awaited && ` on ${awaited}`}` : awaited,
      wakerText(recording, data, slice),
      wakerSlice(data, slice) < 0 ? '' : jump),
    stackList(recording, 'Stack, innermost first', data.node[slice], settings),
  ];
}

/**
 * The other end of a wait: its waker at that moment.
 * @param {Recording} recording
 * @param {Dataset} data
 * @param {number} slice
 * @param {number} wait
 * @param {Settings} settings
 */
function wakerPanel(recording, data, slice, wait, settings) {
  const thread = data.thread[slice], node = data.wakerNode[wait];
  const isWait = (/** @type {number} */ i) => recording.meta.categories[data.category[i]].state === 'blocked';
  const earlier = lastBefore(data, thread, data.end[wait], isWait);
  const goTo = (/** @type {number} */ i, /** @type {string} */ text) =>
    button({}, () => change({...NO_PANEL, slice: String(i)}), text);
  return [
    element('h2', {}, `${threadTitle(recording, thread)} woke ${threadTitle(recording, data.thread[wait])}`),
    element('p', {}, `At ${formatMoment(data.end[wait], 1000)}, after a wait of ${formatDuration(data.weight[wait])}`),
    element('p', {}, goTo(wait, 'Back to the wait'), ' ',
      earlier < 0 ? '' : goTo(earlier, "The waker's last wait")),
    stackList(recording, node ? 'Its stack as it did so' : 'Its nearest stack', node || data.node[slice], settings),
  ];
}

/**
 * @param {Recording} recording
 * @param {number} call
 */
export function callTitle({calls, meta: {strings}}, call) {
  return `${strings[calls.text[call]]}, in ${formatDuration(calls.duration[call])}`;
}

/**
 * @param {Recording} recording
 * @param {number} call
 * @param {Settings} settings
 */
function callPanel(recording, call, settings) {
  const {calls} = recording;
  return [
    element('h2', {}, 'Slow system call'),
    ...paragraphs(callTitle(recording, call),
      `${threadTitle(recording, calls.thread[call])}, from ${formatMoment(calls.start[call], 1000)}`),
    stackList(recording, 'Stack, innermost first', calls.node[call], settings),
  ];
}

/**
 * The panel for what is chosen on the timeline, or nothing.
 * @param {Recording} recording
 * @param {Dataset} data What the timeline shows.
 * @param {Settings} settings
 */
export function timelinePanel(recording, data, settings) {
  const slice = indexIn(settings.slice, data.length), woke = indexIn(settings.woke, data.length);
  const call = indexIn(settings.call, recording.calls.length);
  if (slice >= 0 && woke >= 0)
    return wakerPanel(recording, data, slice, woke, settings);
  if (slice >= 0)
    return slicePanel(recording, data, slice, settings);
  return call >= 0 ? callPanel(recording, call, settings) : [];
}
