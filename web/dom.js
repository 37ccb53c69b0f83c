// Building the document. Strings only ever become text nodes, so names from a profile cannot become markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes))
    made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {Record<string, string>} attributes
 * @param {(event: MouseEvent) => void} action
 * @param {(Node | string)[]} children
 */
export function button(attributes, action, ...children) {
  const made = element('button', attributes, ...children);
  made.onclick = action;
  return made;
}

/**
 * Replaces the children, and keeps the focus on the button at the same position.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function fill(parent, children) {
  const focused = [...parent.querySelectorAll('button')].findIndex(each => each === document.activeElement);
  parent.replaceChildren(...children);
  const buttons = parent.querySelectorAll('button');
  if (focused >= 0 && buttons.length)
    buttons[Math.min(focused, buttons.length - 1)].focus({preventScroll: true});
}

/**
 * Sizes and clears a canvas, for drawing in CSS pixels.
 * @param {HTMLElement} target
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(target, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (target);
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Scrolls just far enough to show a row.
 * @param {HTMLElement} scroller
 * @param {number} top
 * @param {number} height
 */
export function reveal(scroller, top, height) {
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + height - scroller.clientHeight));
}

/** @param {string} text What the pointer or the keyboard is on. Screen readers speak it. */
export function showStatus(text) {
  byId('status').textContent = text;
}

/**
 * @param {MouseEvent} event
 * @param {(Node | string)[]} lines
 */
export function showTooltip(event, lines) {
  const tooltip = byId('tooltip');
  tooltip.replaceChildren(...lines.map(line => element('div', {}, line)));
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const below = event.clientY + 18;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${Math.max(0, below + height > innerHeight ? event.clientY - height - 10 : below)}px`;
}

export function hideTooltip() {
  byId('tooltip').hidden = true;
}

/**
 * Remembers the last result, and computes again only when an argument has changed.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} compute
 * @returns {(...given: Arguments) => Result}
 */
export function remembered(compute) {
  /** @type {{given: Arguments, result: Result} | undefined} */
  let last;
  return (...given) => {
    const known = last;
    if (known && given.every((value, i) => value === known.given[i]))
      return known.result;
    last = {given, result: compute(...given)};
    return last.result;
  };
}
