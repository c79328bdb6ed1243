// Five connections at once, of which the first two find room.
import {explain} from '../../../src/index.ts';
import {office} from '../../diagnoses/office.js';
import {varied} from '../twins.js';

const crowded = (told, scene) =>
  varied(told, ['lost', 'answered'], async wanted => {
    const {connections} = await explain([office(scene)]);
    return connections.find(({outcome}) => outcome === wanted).findings;
  });

export const ROWS = {
  'backlog-full': crowded('shown fault on app', 'backlog'),
  'snat-exhausted': crowded('likely fault on edge', 'snat-ports'),
};
