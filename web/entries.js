// Finds the distinct stacks of a dataset, so that a change of filters only has to add weights up again.

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {import('./dataset.js').Dataset} Dataset
 * @typedef {ReturnType<typeof findEntries>} Entries
 */

/**
 * For each stack node, a linked list of the kinds (thread group and category) that its slices have, newest first.
 * `latest` has each list's head. A link is two numbers in `links`: the kind, and the next link's index or 0.
 * @param {Dataset} data
 * @param {Uint32Array} groupOfName
 * @param {number} categoryCount
 * @param {number} nodeCount
 */
function listKinds({length, name, node, category}, groupOfName, categoryCount, nodeCount) {
  const ofSlice = new Uint32Array(length), latest = new Int32Array(nodeCount + 1);
  const links = new Int32Array(2 * length + 2);
  // Slices come by thread, so a match is near the head. Giving up only costs a duplicate entry.
  const LOOK_BACK = 32;
  for (let i = 0, used = 0; i < length; i++) {
    const kind = groupOfName[name[i]] * categoryCount + category[i];
    let link = latest[node[i]];
    for (let steps = 0; link && links[link] !== kind; steps++)
      link = steps < LOOK_BACK ? links[link + 1] : 0;
    if (!link) {
      link = used += 2;
      links[link] = kind;
      links[link + 1] = latest[node[i]];
      latest[node[i]] = link;
    }
    ofSlice[i] = link;
  }
  return {ofSlice, latest, links};
}

/**
 * The distinct stacks of a dataset, and which of them each slice has. A node's entries are neighbours, so that
 * a pass over the entries fetches each node's frames from memory once.
 * @param {Recording} recording
 * @param {Dataset} data
 */
export function findEntries(recording, data) {
  const {groupOfName, code} = recording, categoryCount = recording.meta.categories.length;
  const {ofSlice, latest, links} = listKinds(data, groupOfName, categoryCount, code.nodeSite.length);
  /** @type {number[][]} */
  const [node, category, group] = [[], [], []];
  for (let owner = 0; owner < latest.length; owner++) {
    for (let link = latest[owner]; link; link = links[link + 1]) {
      category.push(links[link] % categoryCount);
      group.push(Math.floor(links[link] / categoryCount));
      links[link] = node.push(owner) - 1;
    }
  }
  for (let i = 0; i < ofSlice.length; i++)
    ofSlice[i] = links[ofSlice[i]];
  return {node, category, group, ofSlice};
}
