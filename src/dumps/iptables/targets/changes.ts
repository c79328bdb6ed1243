// Targets that change a mark, a field of the header or the tracking of a packet, and let it go on.
import type {Action} from '../../../model/rule.ts';
import {readDscp} from '../../rules/names.ts';
import {ALL_BITS, drawnMark, Unreadable} from '../../rules/steps.ts';
import {readNumber} from '../../rules/values.ts';
import {byWord} from '../../words.ts';
import {type Options, readMasked, type TargetExtension, type Wording} from '../extension.ts';
import {readTos} from '../matches/packet.ts';

const OPERATIONS = byWord<(value: number, mask: number) => [clear: number, xor: number]>({
  'set-xmark': (value, mask) => [mask, value],
  'set-mark': (value, mask) => [mask | value, value],
  'or-mark': value => [value, value],
  'and-mark': value => [~value, 0],
  'xor-mark': value => [0, value],
});

/** What an option of MARK comes to: (bits & ~clear) ^ xor. */
function bitwise(operation: string, [value, mask]: [number, number]): {clear: number; xor: number} {
  const operate = OPERATIONS.get(operation);
  if (!operate) throw new Unreadable(`--${operation} is not modelled`);
  const [clear, xor] = operate(value, mask);
  return {clear: clear >>> 0, xor};
}

export function setMark(target: 'mark' | 'ctMark', operation: string, argument: string): Action {
  return {kind: 'mark', target, ...bitwise(operation, readMasked(argument))};
}

function setMarks(target: 'mark' | 'ctMark', options: Options): Action[] {
  if (options.size === 0) throw new Unreadable('the dump does not show the mark');
  return [...options].map(([name, value]) => setMark(target, name, value));
}

const SETTING: Wording[] = [
  [/(?:CONN)?MARK xset (\S+)/, '--set-xmark $1'],
  [/(?:CONN)?MARK (set|or|and|xor) (\S+)/, '--$1-mark $2'],
];

function only([option]: Options): [name: string, value: string] {
  if (!option) throw new Unreadable('the dump does not show the value');
  return option;
}

const DIRECTIONS: Readonly<Record<string, 'original' | 'reply'>> = {'zone-orig': 'original', 'zone-reply': 'reply'};

export const CHANGING_TARGETS: Record<string, TargetExtension> = {
  MARK: {compile: options => setMarks('mark', options), listed: SETTING},
  CONNMARK: {
    compile(options) {
      const saves = options.has('save-mark');
      if (!saves && !options.has('restore-mark')) return setMarks('ctMark', options);
      if (options.has('left-shift-mark') || options.has('right-shift-mark')) throw new Unreadable('it shifts the mark');
      const [nfmask, ctmask] = ['nfmask', 'ctmask'].map(name => {
        const mask = options.get(name) ?? options.get('mask');
        return mask === undefined ? ALL_BITS : readNumber(mask);
      });
      return saves
        ? [{kind: 'mark', target: 'ctMark', clear: ctmask, xor: 0, from: 'mark', fromMask: nfmask}]
        : [{kind: 'mark', target: 'mark', clear: nfmask, xor: 0, from: 'ctMark', fromMask: ctmask}];
    },
    listed: [...SETTING, [/CONNMARK (save|restore)/, '--$1-mark'], [/(mask|nfmask|ctmask) ~?(0x\S+)/, '--$1 $2']],
  },
  HMARK: {
    compile(options) {
      const [modulus, offset] = ['mod', 'offset'].map(name => readNumber(options.get(`hmark-${name}`) ?? '0'));
      return [drawnMark('mark', modulus, offset)];
    },
    listed: [
      [/HMARK mod (\d+) (?:\+ (\S+))?.*/, (modulus, offset) => `--hmark-mod ${modulus} --hmark-offset ${offset || 0}`],
    ],
  },
  'TTL HL': {
    tables: ['mangle'],
    compile(options) {
      const [name, value] = only(options);
      const sign = name.endsWith('dec') ? -1 : 1;
      return [{kind: 'ttl', value: sign * readNumber(value), relative: !name.endsWith('set')}];
    },
    listed: [[/(?:TTL|HL) (set|dec|inc)(?: to|rement by) (\d+)/, '--ttl-$1 $2']],
  },
  'TOS DSCP': {
    tables: ['mangle'],
    compile(options): Action[] {
      const [name, value] = only(options);
      if (name.startsWith('set-dscp')) return [{kind: 'tos', clear: 0xfc, xor: readDscp(value)}];
      // Unlike that of a mark, the plain setting is an XOR.
      const operation = name === 'set-tos' ? 'set-xmark' : name.replace('tos', 'mark');
      return [{kind: 'tos', ...bitwise(operation, readTos(value))}];
    },
    listed: [
      [/DSCP set (\S+)/, '--set-dscp $1'],
      [/TOS (set|and|or|xor) ?(\S+)/, '--$1-tos $2'],
    ],
  },
  // The first such rule decides. One that only names a helper or a timeout thereby chooses zone 0.
  'CT NOTRACK': {
    tables: ['raw'],
    compile(options, target) {
      if (target === 'NOTRACK' || options.has('notrack')) return [{kind: 'notrack'}];
      const [name = '', value = '0'] = [...options].find(([option]) => option.startsWith('zone')) ?? [];
      return [{kind: 'zone', id: value === 'mark' ? value : readNumber(value), direction: DIRECTIONS[name]}];
    },
    listed: [
      [/CT notrack.*|NOTRACK/, '--notrack'],
      [/CT .*?(zone(?:-orig|-reply)?) (\w+)/, '--$1 $2'],
      [/CT.*/, ''],
    ],
  },
};
