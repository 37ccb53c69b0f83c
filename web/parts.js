// Unpacks the data that src/export/html_page.c put in the page.
import {byId} from './dom.js';

/**
 * Decodes base64. Only recent browsers have the faster, built-in decoder.
 * @param {string} base64
 */
function bytesOf(base64) {
  if (Uint8Array.fromBase64)
    return Uint8Array.fromBase64(base64);
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++)
    bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} name */
async function unpack(name) {
  const packed = bytesOf(byId(`part-${name}`).textContent || '');
  const body = /** @type {ReadableStream} */ (new Response(packed).body);
  return new Response(body.pipeThrough(new DecompressionStream('gzip')));
}

export async function readMeta() {
  return (await unpack('meta')).json();
}

/** @param {number} code */
export function unzigzag(code) {
  if (code < 2 ** 31)
    return code >> 1 ^ -(code & 1);
  return code % 2 ? -(code + 1) / 2 : code / 2;
}

/**
 * Fills `numbers` from the varints at `position`, and returns the position after them.
 * @param {Uint8Array} bytes
 * @param {number} position
 * @param {Float64Array | Uint32Array} numbers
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

/** @param {Float64Array | Uint32Array} differences */
function addUp(differences) {
  for (let i = 0, sum = 0; i < differences.length; i++)
    differences[i] = sum += unzigzag(differences[i]);
}

/**
 * A table as docs/internals/file-format.md describes them.
 * @template {string} Column
 * @template {Column} Wide
 * @param {string} name
 * @param {readonly Column[]} columns
 * @param {readonly Wide[]} wide Those that need more than 32 bits.
 * @returns {Promise<Record<Exclude<Column, Wide>, Uint32Array> & Record<Wide, Float64Array> & {length: number}>}
 */
export async function readTable(name, columns, wide) {
  const bytes = new Uint8Array(await (await unpack(name)).arrayBuffer());
  const header = new Float64Array(2);
  let position = readNumbers(bytes, 0, header.subarray(0, 1));
  const length = header[0];
  /** @type {any} */
  const table = {length};
  for (const column of columns) {
    const numbers = table[column] =
      wide.some(each => each === column) ? new Float64Array(length) : new Uint32Array(length);
    if (!length)
      continue;
    position = readNumbers(bytes, position, header);
    const [isDelta, size] = header;
    if (size === length) // Each number is one byte.
      numbers.set(bytes.subarray(position, position + size));
    else if (size)
      readNumbers(bytes, position, numbers);
    position += size;
    if (isDelta)
      addUp(numbers);
  }
  return table;
}
