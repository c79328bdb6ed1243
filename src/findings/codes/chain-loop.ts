import {LIMITS} from '../../base/problem.ts';
import type {Definition} from '../definition.ts';

export const chainLoop: Definition = {
  code: 'chain-loop',
  supersedes: ['missing-route'],
  drops: {
    'chain-loop': {
      clause: ({how, chain}) =>
        ({
          circle: `${chain} leads back to itself`,
          depth: `chains nest deeper than ${LIMITS.ruleNesting}`,
          length: 'its rules take too many steps, and are not followed further',
        })[how],
      fix: () => 'The kernel does not load such rules. Save them again, with one command.',
    },
  },
};
