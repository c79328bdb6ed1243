// As a program: node --import tsx bench/shapes/shapes.js FOLDER FRAMES [NAME...] writes each shape to FOLDER/NAME.
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';
import {generate} from './generate.js';
import {download, loneDatagram, lookups, sameDatagram, web} from './traffic.js';

export const SHAPES = {
  web: {traffic: web},
  ipv6: {traffic: web, ipv6: true},
  any: {traffic: web, any: true},
  'full-size': {traffic: random => download(random, 30_000), snapLength: 2 ** 16},
  udp: {traffic: lookups, udp: true},
  loss: {traffic: web, lossPercent: 25},
  long: {traffic: random => download(random, Number.POSITIVE_INFINITY), openAtOnce: 1},
  'long-loss': {traffic: random => download(random, 5_000_000), openAtOnce: 8, lossPercent: 2},
  flood: {traffic: loneDatagram, udp: true},
  identity: {traffic: sameDatagram, udp: true, openAtOnce: 1},
  'fifty-nodes': {traffic: web, nodes: 50, services: 70, endpoints: 5},
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [folder, frames, ...names] = process.argv.slice(2);
  for (const name of names.length > 0 ? names : Object.keys(SHAPES))
    console.log(name, generate(join(folder, name), Number(frames), SHAPES[name]));
}
