// The histogram of the requests' durations. A bar chooses its requests and all slower ones.
import {findDataset} from './datasets.js';
import {button, byId, element, fill} from './dom.js';
import {counted, formatCount, formatDuration} from './format.js';
import {NO_PANEL, change} from './settings.js';
import {sumOf} from './stacks.js';
import {eventFilter} from './tally.js';

/** @param {number} ns One of the bins' round edges. */
export function formatEdge(ns) {
  return formatDuration(ns).replace(/\.0+ /, ' ');
}

/**
 * @param {{fromNs: number}[]} bins
 * @param {number} duration
 */
function binOf(bins, duration) {
  let bin = bins.length - 1;
  while (bins[bin].fromNs > duration)
    bin--;
  return bin;
}

/**
 * The bar that chooses at least so many of a group's slowest requests, or -1 if the page holds none.
 * @param {import('./recording.js').Recording} recording
 * @param {(group: string) => boolean} isGroup
 * @param {number} wanted
 */
export function binOfSlowest({requests, meta: {bins, datasets, strings}}, isGroup, wanted) {
  const counts = bins.map(() => 0);
  for (let i = 0; i < requests.length; i++)
    if (!requests.unfinished[i] && isGroup(strings[requests.group[i]]))
      counts[binOf(bins, requests.duration[i])] += requests.count[i];
  const bin = counts.map((_, from) => sumOf(counts.slice(from)) >= wanted).lastIndexOf(true);
  return findDataset(datasets, datasets[0], bin) < 0 ? -1 : bin;
}

/**
 * How many of the finished requests that the range and the picked threads allow are in each bin.
 * @param {import('./recording.js').Recording} recording
 * @param {import('./settings.js').Settings} settings
 */
function countRequests(recording, settings) {
  const {requests: {start, duration, thread, count, unfinished}, meta: {bins}} = recording;
  const allows = eventFilter(recording, settings), counts = bins.map(() => 0);
  let fastest = bins.length;
  for (let i = 0; i < start.length; i++) {
    const bin = binOf(bins, duration[i]);
    fastest = Math.min(fastest, bin);
    counts[bin] += !unfinished[i] && allows(thread[i] - 1, start[i], duration[i]) ? count[i] : 0;
  }
  return {counts, fastest};
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./dataset.js').Dataset} data
 * @param {import('./settings.js').Settings} settings
 */
export function showHistogram(recording, data, settings) {
  const {bins, datasets} = recording.meta, {counts, fastest} = countRequests(recording, settings);
  const bars = bins.map(({fromNs, toNs}, bin) => {
    const isHeld = findDataset(datasets, data, bin) >= 0, edge = formatEdge(fromNs);
    const advice = isHeld ? 'Click for only the time inside these and slower ones.' :
      counts[bin] ? `They are too many for this page: run dwell view --slower-than ${fromNs}ns` : '';
    // The scale is logarithmic, as the few slow requests matter most.
    const height = 100 * Math.log1p(counts[bin]) / Math.log1p(Math.max(1, ...counts));
    return button({
      title: `${counted(counts[bin], 'request')} of ${edge} to ${formatEdge(toNs)}. ${advice}`,
      'aria-pressed': String(data.bin >= 0 && bin >= data.bin),
      ...!isHeld && {disabled: ''},
    }, () => change({...NO_PANEL, requests: bin === data.bin ? '' : String(bin)}),
    element('span', {class: 'count', style: `background-size: 100% ${height}%`},
      counts[bin] ? formatCount(counts[bin]) : ''),
    element('span', {class: 'edge'}, edge));
  });
  byId('latency').hidden = !bins.length;
  byId('latency-label').textContent = `${counted(sumOf(counts), 'request')}, by duration`;
  fill(byId('histogram'), [...bars.slice(fastest),
    ...bins.slice(-1).map(({toNs}) => element('span', {class: 'edge last'}, formatEdge(toNs)))]);
}
