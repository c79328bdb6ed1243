// Every form of docker's and podman's output becomes these. They have no field that could hold a secret.

import type {Engine} from '../../model/containers.ts';

export type AttachmentEntry = {network?: string; mac?: string; addresses: string[]};

/** `engine` is set only where the form shows it. */
type Identity = {id?: string; engine?: Engine};

export type ContainerEntry = Identity & {
  container: string;
  /** The dump does not show its name, and this gives way to one that does. */
  standIn?: boolean;
  pid?: number;
  sandbox?: string;
  /** As `ps` prints them. */
  ports?: string;
  attachments?: AttachmentEntry[];
};

export type NetworkEntry = Identity & {
  network: string;
  driver?: string;
  bridge?: string;
  subnets?: string[];
  internal?: boolean;
  masquerades?: boolean;
};

export type Entry = ContainerEntry | NetworkEntry | (Identity & {service: string; ports?: string});

export const lineOf = (entry: Entry): string => JSON.stringify(entry);
