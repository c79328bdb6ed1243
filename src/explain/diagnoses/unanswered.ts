import {endOf} from '../headers.ts';
import {type Cause, fault, packetName, pointName} from './diagnosis.ts';

export const unanswered: Cause = (failure, {site}) => {
  const {fate, last, what} = failure;
  const target = endOf(fate.visit.after, 'dst');
  const silence = what === 'request' ? 'nothing comes back' : 'it is never acknowledged';
  const seenArriving = last.point.node === fate.visit.node && last.direction === 'out';
  const where =
    fate.kind === 'arrived'
      ? `${seenArriving ? 'reaches' : `is last seen at ${pointName(last)}, from where the dumps lead it to`} ${target} on ${fate.visit.node}`
      : fate.kind === 'left' && last.direction === 'out'
        ? `leaves the captured network at ${pointName(last)}, for ${target}`
        : `is last seen at ${pointName(last)}`;
  return fault('unanswered', 'shown', null, {
    message: `The ${packetName(failure)} ${where}, and ${silence}. No cause is known.`,
    fix:
      fate.kind === 'arrived'
        ? 'Look at the receiver itself: its own firewall, its routes, and whether its queue is full (`ss -lnt`, `nstat`).'
        : site.layout.owner(fate.visit.after.dst) === last.point.node
          ? `Look at the firewall of ${last.point.node}, whose own address that is: add its \`iptables-save\` and \`nft list ruleset\`.`
          : `Capture further along the way to ${fate.visit.after.dst}, and add the state of the nodes there.`,
  });
};
