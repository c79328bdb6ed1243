import {maskOf, ones} from '../../../model/openflow/fields.ts';
import type {Action, Flow, Lesson, Test} from '../../../model/openflow/flow.ts';
import {known, read, shifted} from './packet.ts';
import type {Packet} from './passage.ts';

const hex = (value: bigint): string => `0x${value.toString(16)}`;

/** Bits that are not known are left out: the packets that will meet the flow are of the same connection. */
function testOf({from, to}: Extract<Lesson, {to: object}>, packet: Packet): Test {
  const bits = shifted(typeof from === 'bigint' ? known(from) : read(packet, from), to.offset);
  const mask = maskOf(to) & ~bits.mask;
  return {
    kind: 'bits',
    text: `${to.field}=${hex(bits.value)}/${hex(mask)}`,
    field: to.field,
    value: bits.value & mask,
    mask,
  };
}

function actionOf(lesson: Lesson, packet: Packet): Action {
  const {value, mask} = typeof lesson.from === 'bigint' ? known(lesson.from) : read(packet, lesson.from);
  if (lesson.kind === 'output')
    return mask ? {kind: 'unknown', text: 'output'} : {kind: 'output', text: `output:${value}`, port: Number(value)};
  const {to} = lesson;
  const text = `load:${mask ? '?' : hex(value)}->${to.field}[${to.offset}..${to.offset + to.bits - 1}]`;
  return mask ? {kind: 'unknown', text} : {kind: 'set', text, to, value, mask: ones(to.bits)};
}

/** The flow that `learn` adds for this packet. It is cited by the line of the flow that taught it. */
export function learnedFlow({table, priority, lessons = []}: Action<'learn'>, teacher: Flow, packet: Packet): Flow {
  const tests = lessons.flatMap(lesson => (lesson.kind === 'match' ? testOf(lesson, packet) : []));
  const actions = lessons.flatMap(lesson => (lesson.kind === 'match' ? [] : actionOf(lesson, packet)));
  const [matchText, actionsText] = [tests, actions].map(parts => parts.map(({text}) => text).join());
  return {
    place: teacher.place,
    cookie: teacher.cookie,
    table,
    priority,
    packets: undefined,
    expires: true,
    isClause: false,
    address: undefined,
    matchText,
    actionsText: actionsText || 'drop',
    tests,
    actions,
  };
}
