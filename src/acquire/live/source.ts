import {UserError} from '../../base/problem.ts';
import type {CaptureSettings} from '../capture-settings.ts';
import type {KubectlOptions} from '../collect/kubectl.ts';
import type {Store} from '../collect/store.ts';
import type {NamespaceChoice} from '../state/host.ts';
import type {Links} from './links.ts';

// Times are microseconds since 1970, as in rows.

export const now = (): number => Date.now() * 1000;

/** Finer, but deaf to later changes of the system clock. */
export const preciseNow = (): number => Math.round((performance.timeOrigin + performance.now()) * 1000);

/** Where the frames of one interface, or of `any`, go. */
export type Tap = (time: number, bytes: Buffer, wireLength: number) => void;

export type LiveSettings = CaptureSettings &
  NamespaceChoice &
  KubectlOptions & {
    readonly pod?: readonly string[];
    readonly capture: 'tcpdump' | 'cap';
    readonly filter: string;
    /** A file with kubectl's output. */
    readonly objects?: string;
    readonly store?: Store;
    /** Someone may ask for a connection's packets, and for the lines of an earlier reading. */
    readonly interactive: boolean;
    readonly warn: (message: string) => void;
  };

export type SourceSetup = LiveSettings & {
  /** Those of the namespace to capture in. */
  readonly links: Links;
  /** Gives the same tap for the same arguments. */
  readonly tap: (name: string, linkType: number) => Tap;
  /** Frames of the interface may be missing up to that time. The kernel had no room for `dropped` of them. */
  readonly missed: (name: string, until: number, dropped: number) => void;
  /** The capture cannot go on. */
  readonly fail: (error: Error) => void;
};

/** A running way to capture. */
export type Source = {
  /** Every frame before this time has been delivered, or reported as missed. */
  readonly completeUntil: number;
  /** Resolves once the last frames have been delivered. */
  stop(): Promise<void>;
};

/** Resolves once frames are being captured. */
export type StartSource = (setup: SourceSetup) => Promise<Source>;

/** How often a source tells how far it has got. */
export const HEARTBEAT_MS = 200;

function cureOf(complaint: string): string {
  if (/Couldn't change to|chroot/.test(complaint))
    return '\ntcpdump changes to a user of its own, which needs CAP_SETUID and CAP_SETGID as well. Grant them, or use --capture cap.';
  if (!/permission|not permitted/i.test(complaint)) return '';
  return (
    '\nCapturing needs CAP_NET_RAW, and reading the rules needs CAP_NET_ADMIN. ' +
    'Run it with sudo or, in a pod, with hostNetwork: true and the capabilities NET_RAW and NET_ADMIN.'
  );
}

/** The complaint of tcpdump or libpcap, and what to grant if it is about privileges. */
export const captureError = (complaint: string): UserError =>
  new UserError(`cannot capture: ${complaint}${cureOf(complaint)}`);
