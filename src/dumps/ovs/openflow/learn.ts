import type {Slice} from '../../../model/openflow/fields.ts';
import {type Actions, DEFAULT_PRIORITY, type Lesson} from '../../../model/openflow/flow.ts';
import {arrow, nameAndValue, parseBits, parseNumber, parseSlice, parseTable, splitList} from './values.ts';

const OPTION = /^(?:table|priority|cookie|limit|result_dst|send_flow_rem|delete_learned|\w+_timeout)(?:=|$)/;

const sourceOf = (text: string, to: Slice): Slice | bigint | undefined =>
  parseBits(text, to)?.value ?? parseSlice(text);

/** `field[]`, `field[]=other[]`, `field=value`, `load:source->field[]` or `output:field[]`. */
function parseLesson(text: string): Lesson | undefined {
  const [name, value] = nameAndValue(text);
  if (name === 'output') {
    const from = parseSlice(value);
    return from && {kind: 'output', from};
  }
  const [source, target] = name === 'load' ? arrow(value) : [value || name, name];
  const to = parseSlice(target);
  const from = to && sourceOf(source, to);
  return to && from !== undefined ? {kind: name === 'load' ? 'load' : 'match', from, to} : undefined;
}

export function parseLearn(text: string): Actions['learn'] {
  const words = splitList(text);
  const options = new Map(words.filter(word => OPTION.test(word)).map(nameAndValue));
  const lessons = words.filter(word => !OPTION.test(word)).map(parseLesson);
  return {
    table: parseTable(options.get('table') ?? '') ?? 1,
    priority: parseNumber(options.get('priority')) ?? DEFAULT_PRIORITY,
    result: parseSlice(options.get('result_dst') ?? ''),
    lessons: lessons.every(lesson => lesson !== undefined) ? lessons : undefined,
  };
}
