// What real agents printed on a cluster of two nodes. `1.17` and `1.19` have one node's dumps as text and as JSON, and
// `bugtool` has most of both nodes' bugtools with the cluster's objects.
import {fileURLToPath} from 'node:url';
import {list} from 'tar';

const files = {};
await list({
  file: fileURLToPath(new URL('../fixtures/cilium-agents.tar.gz', import.meta.url)),
  onReadEntry(entry) {
    if (entry.type !== 'File') return;
    const chunks = [];
    entry
      .on('data', chunk => chunks.push(chunk))
      .on('end', () => (files[entry.path] = Buffer.concat(chunks).toString()));
  },
});

/** The texts below a folder, by their paths in it, with `under` before those. */
export const recorded = (folder, {under = '', only = /./} = {}) =>
  Object.fromEntries(
    Object.entries(files)
      .filter(([path]) => path.startsWith(`./${folder}/`))
      .map(([path, text]) => [path.slice(folder.length + 3), text])
      .filter(([path]) => only.test(path))
      .map(([path, text]) => [under + path, text]),
  );
