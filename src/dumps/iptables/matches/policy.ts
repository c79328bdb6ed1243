// -m policy: whether IPsec has carried a packet, or is going to, and by which state (xt_policy.c).
import type {Field, Value} from '../../../model/rule.ts';
import {is, toMatch} from '../../rules/steps.ts';
import {readAddresses, readNumber, readProtocol} from '../../rules/values.ts';
import type {MatchExtension, OptionReader, Options} from '../extension.ts';

type Part = '' | 'Reqid' | 'Spi' | 'Protocol' | 'Tunnel' | 'Saddr' | 'Daddr';

const fieldOf = (options: Options, part: Part): Field => `ipsec${options.get('dir') === 'out' ? 'Out' : 'In'}${part}`;

const reads =
  (part: Part, read: (text: string) => Value): OptionReader =>
  (value, options) =>
    is(fieldOf(options, part), read(value));

/** `--next`, for one state inside another, is not modelled. */
export const policy: MatchExtension = {
  options: {
    'dir pol strict': null,
    reqid: reads('Reqid', readNumber),
    spi: reads('Spi', readNumber),
    proto: reads('Protocol', readProtocol),
    mode: reads('Tunnel', mode => Number(mode === 'tunnel')),
    'tunnel-src': reads('Saddr', readAddresses),
    'tunnel-dst': reads('Daddr', readAddresses),
  },
  whole: (options, text) => toMatch(is(fieldOf(options, ''), Number(options.get('pol') !== 'none')), text),
  listed: [
    [
      /policy match dir (\w+) pol (\w+)((?: (?:reqid|spi|proto|mode|tunnel-src|tunnel-dst) \S+){0,6})/,
      (dir, pol, rest) => `-m policy --dir ${dir} --pol ${pol}${rest.replace(/ (\S+ \S+)/g, ' --$1')}`,
    ],
  ],
};
