// The lines of a timeline for where a packet is encrypted and decrypted.

import type {CipherEnd, Encryption} from '../analysis/cipher/encryptions.ts';
import {formatEnd, type Side} from '../base/address.ts';
import {pointLabel} from '../capture/points.ts';
import type {Glimpse} from '../correlate/frame-index.ts';
import {cipherName} from '../findings/advice/ciphers.ts';
import type {StepLine} from './section.ts';

const frameLine = ({point, direction, frame, payload}: Glimpse): {text: string} => ({
  text: `${pointLabel(point, ' ')} ${direction}, frame ${frame}${payload === null ? '' : `, ${payload} bytes`}`,
});

export function cipherLines({cipher, sender, receiver, outer, frames, awaitsHandshake}: Encryption): StepLine[] {
  const name = cipherName(cipher, outer.protocol);
  const end = (word: string, side: Side): string => (outer[side] ? ` ${word} ${formatEnd(outer, side)}` : '');
  const lineOf = ({node, place}: CipherEnd, label: string, text: string, seen: readonly Glimpse[]): StepLine => ({
    kind: 'cipher',
    node,
    label,
    text,
    place,
    reasons: seen.map(frameLine),
  });
  if (sender && awaitsHandshake)
    return [lineOf(sender, 'handshake', `${name} holds the packet, and calls${end('on', 'dst')}`, frames)];
  const sent = frames.filter(({point}) => !receiver || point.node !== receiver.node);
  const received = frames.filter(frame => !sent.includes(frame));
  const unpaired = frames.length === 0 ? '; no frame is paired with it' : '';
  return [
    ...(sender ? [lineOf(sender, 'encrypt', `${name}${end('to', 'dst')}${unpaired}`, sent)] : []),
    ...(receiver
      ? [lineOf(receiver, 'decrypt', `${name}${end('from', 'src')}${sender ? '' : unpaired}`, received)]
      : []),
  ];
}
