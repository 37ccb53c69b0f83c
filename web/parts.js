// Unpacks the data that src/export/page.c put in the page.
import {byId} from './dom.js';

/** @param {string} name */
async function unpack(name) {
  const text = atob(byId(`part-${name}`).textContent || '');
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++)
    packed[i] = text.charCodeAt(i);
  const body = /** @type {ReadableStream} */ (new Response(packed).body);
  return new Response(body.pipeThrough(new DecompressionStream('gzip')));
}

export async function readMeta() {
  return (await unpack('meta')).json();
}

/** @param {number} code */
export function unzigzag(code) {
  return code % 2 ? -(code + 1) / 2 : code / 2;
}

/**
 * Fills `numbers` from the varints at `position`, and returns the position after them.
 * @param {Uint8Array} bytes
 * @param {number} position
 * @param {Float64Array} numbers
 */
function readNumbers(bytes, position, numbers) {
  for (let i = 0; i < numbers.length; i++) {
    let byte = bytes[position++], value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = bytes[position++];
      value += (byte & 127) * scale;
    }
    numbers[i] = value;
  }
  return position;
}

/**
 * A table as docs/file-format.md describes them.
 * @template {string} Column
 * @param {string} name
 * @param {readonly Column[]} columns
 * @returns {Promise<Record<Column, Float64Array> & {length: number}>}
 */
export async function readTable(name, columns) {
  const bytes = new Uint8Array(await (await unpack(name)).arrayBuffer());
  const header = new Float64Array(2);
  let position = readNumbers(bytes, 0, header.subarray(0, 1));
  const length = header[0];
  /** @type {any} */
  const table = {length};
  for (const column of columns) {
    const numbers = table[column] = new Float64Array(length);
    if (!length)
      continue;
    position = readNumbers(bytes, position, header);
    const [isDelta, size] = header;
    if (size)
      position = readNumbers(bytes, position, numbers);
    for (let i = 0, sum = 0; isDelta && i < length; i++)
      numbers[i] = sum += unzigzag(numbers[i]);
  }
  return table;
}
