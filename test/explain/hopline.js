import {fileURLToPath} from 'node:url';
import {runHopline} from '../support/hopline.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs the built program in the project's root, or in a folder below it. */
export const hopline = (words, {cwd = '', input} = {}) => runHopline(words, {cwd: root + cwd, input});

export const explained = (cwd, ...words) => JSON.parse(hopline(['explain', '--json', ...words], {cwd}).stdout);

export const cite = place => place && `${place.file}:${place.line}`;

export const points = packet => packet.hops.map(hop => `${hop.node}/${hop.interface} ${hop.direction}`);
