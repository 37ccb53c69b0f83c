// The timeline: an overview, an axis and a row for each thread. It chooses the range, the threads and a slice.
import {paintColumns, sliceWithin, sumColumns, timeAt, xOf} from './bars.js';
import {SLICE_IDLE} from './dataset.js';
import {byId, element, hideTooltip, prepareCanvas, remembered, reveal, showStatus, showTooltip} from './dom.js';
import {formatDuration, formatMoment} from './format.js';
import {colorOf} from './palette.js';
import {arrangeRows, threadsUnder} from './processes.js';
import {threadTitle} from './recording.js';
import {NO_PANEL, change, currentSettings, indexIn, numberList, numbersIn, rangeIn, toggled} from './settings.js';
import {callTitle, jumpToWaker, sliceSummary} from './slice_panel.js';
import {isCallShown} from './tally.js';

const ROW_PX = 20, CALL_PX = 4, OVERVIEW_PX = 20;
const FEW_THREADS = 10; // With no more than these, idle threads keep their rows.

/**
 * The category to draw each slice in.
 * @param {import('./dataset.js').Dataset} data
 * @param {string} idle The setting.
 * @param {number} whileFolded That of idle waits.
 */
function drawnCategory({flags, category}, idle, whileFolded) {
  return (/** @type {number} */ slice) => !idle && flags[slice] & SLICE_IDLE ? whileFolded : category[slice];
}

/** @param {import('./bars.js').Scale} scale */
function showAxis(scale) {
  const least = Math.max(1, (scale.to - scale.from) * 90 / scale.width), power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find(factor => factor * power >= least) || 10), ticks = [];
  const first = Math.ceil(scale.from / step);
  for (let time; ticks.length < 100 && xOf(scale, time = (first + ticks.length) * step) < scale.width - 40;)
    ticks.push(element('span', {style: `left: ${xOf(scale, time)}px`}, formatMoment(time, step)));
  byId('axis').replaceChildren(...ticks);
}

/**
 * Dragging across a canvas chooses a range. A very short drag is a click.
 * @param {HTMLElement} canvas
 * @param {() => import('./bars.js').Scale} scaleOf
 * @param {(event: MouseEvent) => void} click
 */
function allowDragging(canvas, scaleOf, click) {
  const brush = byId('brush');
  canvas.onpointerdown = down => {
    const bounds = canvas.getBoundingClientRect();
    const edges = (/** @type {MouseEvent} */ event) => [down.offsetX, event.clientX - bounds.left]
      .map(x => Math.min(bounds.width, Math.max(0, x))).sort((a, b) => a - b);
    if (down.button)
      return;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = event => {
      const [left, right] = edges(event);
      brush.hidden = right - left < 4;
      brush.style.cssText =
        `left: ${bounds.left + left}px; width: ${right - left}px; top: ${bounds.top}px; height: ${bounds.height}px`;
    };
    canvas.onpointerup = canvas.onpointercancel = event => {
      const [left, right] = edges(event);
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      brush.hidden = true;
      if (event.type === 'pointerup' && right - left < 4)
        click(down);
      else if (event.type === 'pointerup')
        change({range: numberList([timeAt(scaleOf(), left), timeAt(scaleOf(), right)])});
    };
  };
}

export class Timeline {
  /**
   * @param {import('./recording.js').Recording} recording
   * @param {import('./processes.js').Trees} trees
   * @param {import('./dataset.js').Dataset} data
   */
  constructor(recording, trees, data) {
    this.recording = recording;
    this.trees = trees;
    this.data = data;
    this.scroller = byId('rows');
    /** @type {import('./processes.js').Row[]} */
    this.rows = [];
    this.counted = new Uint8Array(0);
    this.drawnFor = '';
    this.paintedSize = '';
    this.ownHeight = '';
    this.current = -1; // The thread that the keyboard is on.
    /** @type {number[][]} */
    this.callsOf = [];
    this.sumOverview = remembered(
      /** @type {(shown: typeof data, threads: Uint8Array, width: number, idle: string) => Float64Array} */
      (shown, threads, width, idle) => sumColumns(shown, [...threads.keys()].filter(i => threads[i]),
        {...this.scale(''), width}, recording.meta.categories.length, drawnCategory(shown, idle, -1)));

    byId('timeline').hidden = false;
    new ResizeObserver(() => {
      if (this.size() !== this.paintedSize)
        this.paint();
    }).observe(this.scroller);
    this.scroller.onscroll = () => this.paint();
    this.scroller.onkeydown = event => this.press(event);
    byId('bars').onmousemove = event => this.hover(event);
    byId('bars').onmouseleave = hideTooltip;
    allowDragging(byId('overview'), () => this.scale(''), () => change({range: ''}));
    allowDragging(byId('bars'), () => this.scale(), event => change({...NO_PANEL, ...this.thingAt(event)}));
  }

  scale(range = currentSettings().range) {
    const {fromNs, toNs} = this.recording.meta;
    return {...rangeIn(range) || {from: fromNs, to: Math.max(toNs, fromNs + 1)}, width: byId('axis').clientWidth};
  }

  /**
   * @param {import('./dataset.js').Dataset} data
   * @param {Uint8Array} counted Which threads the filters allow.
   */
  show(data, counted) {
    const {threads, calls} = this.recording, settings = currentSettings(), {from, to} = this.scale();
    const slice = indexIn(settings.slice, data.length), call = indexIn(settings.call, calls.length);
    const chosen = slice >= 0 ? data.thread[slice] : call >= 0 ? calls.thread[call] : -1;
    const isAlive = (/** @type {number} */ thread) => {
      let last = data.first[thread + 1] - 1;
      while (last >= data.first[thread] && data.end[last] < from)
        last--;
      return last >= data.first[thread] && data.start[data.first[thread]] <= to;
    };
    const foldsIdle = data.hasIdle && data.isWallTime && !settings.idle && threads.length > FEW_THREADS;
    const picked = new Set(numbersIn(settings.threads)), {theme} = document.documentElement.dataset;
    const drawnFor = [settings.range, settings.threads, settings.idle, slice, settings.woke, call, theme].join();
    if (data === this.data && counted === this.counted && drawnFor === this.drawnFor)
      return;
    this.drawnFor = drawnFor;
    this.data = data;
    this.counted = counted;
    this.callsOf = threads.map(() => []);
    calls.thread.forEach((thread, i) => {
      if (i === call || isCallShown(this.recording, data, settings, i))
        this.callsOf[thread].push(i);
    });
    this.rows = arrangeRows(this.trees, (thread, isLeader) => thread === chosen || (isAlive(thread) &&
      (isLeader || !foldsIdle || !threads[thread].isIdle || picked.has(thread))));
    byId('rows-extent').style.height = `${this.rows.length * ROW_PX}px`;
    // It grows to fit, until the reader resizes it.
    const height = Math.min(this.rows.length, Math.floor(innerHeight / 4 / ROW_PX)) * ROW_PX + 4;
    if (this.scroller.style.height === this.ownHeight && !(parseInt(this.ownHeight) > height))
      this.scroller.style.height = this.ownHeight = `${height}px`;
    if (chosen >= 0)
      this.moveTo(chosen);
    this.paint();
  }

  /** @param {number} thread */
  moveTo(thread) {
    this.current = thread;
    reveal(this.scroller, this.rows.findIndex(row => row.thread === thread) * ROW_PX, ROW_PX);
  }

  /**
   * @param {import('./bars.js').Scale} scale
   * @param {string[]} colors
   */
  paintOverview(scale, colors) {
    const whole = this.scale(''), isRanged = Boolean(rangeIn(currentSettings().range));
    paintColumns(prepareCanvas(byId('overview'), scale.width, OVERVIEW_PX),
      this.sumOverview(this.data, this.counted, scale.width, currentSettings().idle), colors,
      {y: 0, height: OVERVIEW_PX, full: 0, isSolid: false});
    byId('window').hidden = !isRanged;
    byId('window').style.left = `${xOf(whole, scale.from)}px`;
    byId('window').style.right = `${Math.max(0, whole.width - xOf(whole, scale.to))}px`;
    byId('range-label').textContent =
      isRanged ? `A range of ${formatDuration(scale.to - scale.from)}` : 'Drag to zoom in; click a wait';
  }

  size() {
    return [byId('axis').clientWidth, this.scroller.clientHeight].join();
  }

  paint() {
    this.paintedSize = this.size();
    const scale = this.scale(), top = this.scroller.scrollTop, settings = currentSettings();
    const height = Math.min(this.scroller.clientHeight, this.rows.length * ROW_PX), first = Math.floor(top / ROW_PX);
    const colors = this.recording.meta.categories.map(({name}) => colorOf(name));
    const picked = new Set(numbersIn(settings.threads));
    if (!scale.width)
      return;
    this.paintOverview(scale, colors);
    showAxis(scale);
    const context = prepareCanvas(byId('bars'), scale.width, height);
    // A living thread is always in some state, so its bar is solid even where sampling left gaps.
    const isSolid =
      this.data.isWallTime && this.data.view === 'wall' && !this.data.inRequests && !this.recording.meta.filtered;
    const full = this.data.isWallTime ? (scale.to - scale.from) / scale.width : 0;
    const barHeight = ROW_PX - 3 - (this.recording.calls.length ? CALL_PX - 1 : 1);
    const rowColors = [...colors, colorOf('idle')], categoryOf = drawnCategory(this.data, settings.idle, colors.length);
    const labels = this.rows.slice(first, (top + height) / ROW_PX + 1).map((row, i) => {
      const y = (first + i) * ROW_PX - top;
      const sums = sumColumns(this.data, [row.thread], scale, rowColors.length, categoryOf);
      context.globalAlpha = this.counted[row.thread] ? 1 : 0.45;
      paintColumns(context, sums, rowColors, {y: y + 2, height: barHeight, full, isSolid});
      this.paintMarks(context, row.thread, y, scale, settings);
      return this.label(first + i, y, picked.has(row.thread));
    });
    byId('labels').replaceChildren(...labels);
  }

  /**
   * Slow system calls, and an outline around what is chosen.
   * @param {CanvasRenderingContext2D} context
   * @param {number} thread
   * @param {number} y
   * @param {import('./bars.js').Scale} scale
   * @param {import('./settings.js').Settings} settings
   */
  paintMarks(context, thread, y, scale, settings) {
    const {data, recording: {calls}} = this;
    const extent = (/** @type {number} */ start, /** @type {number} */ end) => {
      const left = Math.max(-4, xOf(scale, start));
      return [left, Math.max(1, Math.min(scale.width + 4, xOf(scale, end)) - left - 1)];
    };
    const outline = (/** @type {number[]} */ [x, width]) => context.strokeRect(x, y + 1, width + 1, ROW_PX - 2);
    context.fillStyle = colorOf('dim');
    context.strokeStyle = colorOf('text');
    context.lineWidth = 2;
    for (const call of this.callsOf[thread]) {
      const [x, width] = extent(calls.start[call], calls.start[call] + calls.duration[call]);
      context.fillRect(x, y + ROW_PX + 1 - CALL_PX, width, CALL_PX - 1);
      if (String(call) === settings.call)
        outline([x, width]);
    }
    context.globalAlpha = 1;
    for (const slice of [settings.slice, settings.woke].map(setting => indexIn(setting, data.length)))
      if (data.thread[slice] === thread)
        outline(extent(data.start[slice], data.end[slice]));
  }

  /**
   * @param {number} index
   * @param {number} y
   * @param {boolean} isPicked
   */
  label(index, y, isPicked) {
    const {thread, indent, isLeader} = this.rows[index], {label: name, command, tid} = this.recording.threads[thread];
    const faded = !this.counted[thread], current = thread === this.current;
    const classes = {thread: true, leader: isLeader, faded, picked: isPicked, current};
    const label = element('div', {
      class: Object.entries(classes).flatMap(([each, applies]) => applies ? [each] : []).join(' '),
      style: `top: ${y}px; padding-left: ${4 + Math.min(indent, 10) * 10}px`,
      title: [threadTitle(this.recording, thread), command,
        'Click to pick; Ctrl adds; Shift takes its process and all children'].filter(Boolean).join('\n'),
    }, element('span', {}, name), element('span', {}, String(tid)));
    label.onclick = event => this.pick(index, event.ctrlKey || event.metaKey, event.shiftKey);
    return label;
  }

  /**
   * @param {number} index
   * @param {boolean} adding
   * @param {boolean} withSubtree
   */
  pick(index, adding, withSubtree) {
    const {thread} = this.rows[index], before = currentSettings().threads;
    const alone = numberList(withSubtree ? threadsUnder(this.trees.ofThread[thread]) : [thread]);
    // Another thread's critical path has other slices.
    change({...this.data.view === 'critical-path' && {slice: '', woke: ''},
      threads: adding ? toggled(before, thread) : alone === before ? '' : alone});
  }

  /**
   * @param {MouseEvent} event
   * @returns {{slice?: string, call?: string}}
   */
  thingAt({offsetX, offsetY}) {
    const y = offsetY + this.scroller.scrollTop, row = this.rows[Math.floor(y / ROW_PX)], {calls} = this.recording;
    const from = timeAt(this.scale(), offsetX - 1), to = timeAt(this.scale(), offsetX + 1);
    if (!row)
      return {};
    const call = this.callsOf[row.thread].find(i => calls.start[i] <= to && calls.start[i] + calls.duration[i] >= from);
    if (call !== undefined && y % ROW_PX >= ROW_PX - 1 - CALL_PX)
      return {call: String(call)};
    const slice = sliceWithin(this.data, row.thread, from, to);
    return slice < 0 ? {} : {slice: String(slice)};
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const {slice, call} = event.buttons ? {slice: '', call: ''} : this.thingAt(event);
    if (slice)
      showTooltip(event, sliceSummary(this.recording, this.data, Number(slice)));
    else if (call)
      showTooltip(event, [callTitle(this.recording, Number(call))]);
    else
      hideTooltip();
  }

  /**
   * The next slice of the current thread that is wide enough to see, or else the very next, or -1.
   * @param {number} slice
   * @param {number} direction
   */
  neighbour(slice, direction) {
    const {data, current} = this, scale = this.scale(), isOwn = data.thread[slice] === current;
    const start = isOwn ? slice + direction : data.first[current + Number(direction < 0)] - Number(direction < 0);
    let nearest = -1;
    for (let i = start; data.thread[i] === current; i += direction) {
      if (data.end[i] < scale.from || data.start[i] > scale.to)
        continue;
      if (xOf(scale, data.end[i]) - xOf(scale, data.start[i]) >= 3)
        return i;
      nearest = nearest < 0 ? i : nearest;
    }
    return nearest;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const {data, rows} = this, slice = indexIn(currentSettings().slice, data.length);
    const index = rows.findIndex(row => row.thread === this.current);
    const climb = (/** @type {number} */ step) => {
      this.moveTo((rows[index + step] || rows[Math.max(index, 0)]).thread);
      showStatus(threadTitle(this.recording, this.current));
      this.paint();
    };
    const walk = (/** @type {number} */ step) => {
      if (index < 0)
        climb(0);
      const next = this.neighbour(slice, step);
      if (next < 0)
        return;
      change({...NO_PANEL, slice: String(next)}, 'stepping');
      showStatus(sliceSummary(this.recording, data, next).map(line => line.textContent).join('; '));
    };
    const action = new Map([
      ['ArrowUp', () => climb(-1)],
      ['ArrowDown', () => climb(1)],
      ['ArrowLeft', () => walk(-1)],
      ['ArrowRight', () => walk(1)],
      [' ', () => index >= 0 && this.pick(index, !event.shiftKey, event.shiftKey)],
      ['Enter', () => slice >= 0 && change({range: numberList([data.start[slice], data.end[slice]])})],
      ['w', () => slice >= 0 && jumpToWaker(data, slice)],
      ['Escape', () => change({...NO_PANEL, range: '', threads: ''})],
    ]).get(event.key);
    if (!action || !rows.length || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    action();
  }
}
