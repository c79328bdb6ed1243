// For the findings of `check` that `explain` adds to a fault as notes.

import {quietly} from '../analysis/check/inspection.ts';
import type {Connection} from '../analysis/explain/connection.ts';
import {memo} from '../base/maps.ts';
import type {Topology} from '../model/topology/topology.ts';
import type {Claim, Definition} from './definition.ts';

const claimsOf = memo((topology: Topology) =>
  memo(({inState}: Definition) => [...(inState?.(quietly(topology)) ?? [])]),
);

/** What the definition finds in the state of the nodes that the request passed. Only for checks that are cheap. */
export const foundOnTheWay = (definition: Definition, {topology, opening}: Connection): Claim[] =>
  claimsOf(topology)(definition).filter(claim => opening.visits.some(({node}) => node === claim.node));
