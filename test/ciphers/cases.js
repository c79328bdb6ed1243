// Recordings of wg-quick and strongSwan between node1 (192.168.40.21, pods 10.244.1.0/24) and node2 (.27, 10.244.2.0/24).
import {explain, trace} from '../../src/index.ts';
import {enter, filesOf, recordsOf} from '../input/folder.js';

/** `edits` maps a pattern for file names to a function of a file's content, or to null, which leaves the file out. */
export function edited(name, edits = {}) {
  const files = Object.entries(filesOf(`test/fixtures/hosts/${name}`)).flatMap(([file, content]) => {
    const [, edit] = Object.entries(edits).find(([pattern]) => new RegExp(pattern).test(file)) ?? [];
    return edit === null ? [] : [[file, edit ? edit(file.endsWith('.txt') ? String(content) : content) : content]];
  });
  return Object.fromEntries(files);
}

export const withFrames = (pcap, change) => Buffer.concat([pcap.subarray(0, 24), ...change(recordsOf(pcap))]);

export async function explained(files, options) {
  enter(files);
  return (await explain(['.'], options)).connections;
}

export const from = (connections, port) => connections.find(({client}) => client.endsWith(`:${port}`));

/** From a pod of node1 to one of node2. */
export async function traced(files, query = {}) {
  enter(files);
  const {branches, warnings} = await trace(['.'], {from: '10.244.1.3', to: '10.244.2.2:80', ...query});
  return {...branches[0], warnings};
}

export const told = ({findings}) => findings.map(({certainty, code, node}) => `${certainty} ${code} ${node}`);

/** node2 has the pod range of node1 in its AllowedIPs again. */
export const MENDED = {'node2/wg-show': text => text.replace('10.99.0.1/32', '10.99.0.1/32, 10.244.1.0/24')};
