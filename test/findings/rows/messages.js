// `explain` on what DNS and HTTP servers said.
import {explain, WEB, way} from '../../correlate/network.js';
import {get, Resolving} from '../../correlate/resolver.js';
import {varied} from '../twins.js';

async function firstAfter(act) {
  const network = new Resolving();
  act(network);
  return (await explain(network.files())).connections[0].findings;
}

export const ROWS = {
  'dns-failed': varied('shown fault', ['SERVFAIL', 'NXDOMAIN'], said =>
    firstAfter(network => network.resolve('shop.test', {A: said})),
  ),
  'dns-search-path': varied('shown note', ['shop.test.lan', 'mail.test.lan'], name =>
    firstAfter(network => {
      network.resolve(name, {A: 'NXDOMAIN'});
      network.resolve('shop.test', {A: ['10.3.0.1']});
    }),
  ),
  'http-error': varied('shown note', [502, 404], status =>
    firstAfter(network => get(network.flow(way(WEB)).open(), '/', status)),
  ),
};
