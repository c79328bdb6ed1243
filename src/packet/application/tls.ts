// RFC 8446, sections 4.1.2, 5.1 and 6; RFC 6066, section 3.
import {bytesAt} from '../frame.ts';

/** A record's type and major version. */
export const enum TlsRecord {
  Alert = 0x1503,
  Handshake = 0x1603,
}

export const enum TlsAt {
  Length = 3,
  Body = 5,
  Description = 6,
  AlertEnd = 7,
  Session = 43,
}

const CLIENT_HELLO = 1;
const SERVER_NAME = 0;

export const CLOSE_NOTIFY = 0;
export const TLS_ALERTS: Readonly<Record<number, string>> = {
  0: 'close_notify',
  10: 'unexpected_message',
  20: 'bad_record_mac',
  22: 'record_overflow',
  40: 'handshake_failure',
  42: 'bad_certificate',
  43: 'unsupported_certificate',
  44: 'certificate_revoked',
  45: 'certificate_expired',
  46: 'certificate_unknown',
  47: 'illegal_parameter',
  48: 'unknown_ca',
  49: 'access_denied',
  50: 'decode_error',
  51: 'decrypt_error',
  70: 'protocol_version',
  71: 'insufficient_security',
  80: 'internal_error',
  86: 'inappropriate_fallback',
  90: 'user_canceled',
  100: 'no_renegotiation',
  109: 'missing_extension',
  110: 'unsupported_extension',
  112: 'unrecognized_name',
  113: 'bad_certificate_status_response',
  115: 'unknown_psk_identity',
  116: 'certificate_required',
  120: 'no_application_protocol',
};

/** Of a handshake record. An encrypted one may start with any byte, so the top byte of the length must be 0 too. */
export const isHello = (view: DataView, at: number): boolean => view.getUint16(at + TlsAt.Body) === CLIENT_HELLO << 8;

/** Of an alert record. An encrypted one is longer. */
export const isClearAlert = (view: DataView, at: number): boolean => view.getUint16(at + TlsAt.Length) === 2;

/** Undefined unless a ClientHello starts here, and the whole of its server name comes before `end`. */
export function readServerName(view: DataView, start: number, end: number): string | undefined {
  if (start + TlsAt.Session >= end || view.getUint16(start) !== TlsRecord.Handshake || !isHello(view, start))
    return undefined;
  /** Past a field that starts with its length. */
  const skip = (at: number, width: 1 | 2): number =>
    at + width > end ? end + 1 : at + width + (width === 1 ? view.getUint8(at) : view.getUint16(at));
  const ciphers = skip(start + TlsAt.Session, 1);
  const extensions = skip(skip(ciphers, 2), 1);
  for (let at = extensions + 2; at + 2 <= end; at = skip(at + 2, 2)) {
    if (view.getUint16(at) !== SERVER_NAME) continue;
    // After the extension's type and length come the list's length and the name's type.
    const name = at + 7;
    return skip(name, 2) > end ? undefined : bytesAt(view, name + 2, skip(name, 2)).toString('latin1');
  }
  return undefined;
}
