import {UserError} from '../base/problem.ts';

/** libpcap's complaint, and what to grant if it is about privileges. */
export function captureError(complaint: string): UserError {
  if (!/permission|not permitted/i.test(complaint)) return new UserError(`cannot capture: ${complaint}`);
  return new UserError(
    'capturing needs CAP_NET_RAW, and reading the rules needs CAP_NET_ADMIN.\n' +
      'Run it with sudo or, in a pod, with hostNetwork: true and the capabilities NET_RAW and NET_ADMIN.',
  );
}
