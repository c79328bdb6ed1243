/** Of BEFORE and of AFTER. */
export type Both<Each> = readonly [Each, Each];

/** An index into `Both`. */
export type When = 0 | 1;

export const WHENS: Both<When> = [0, 1];

export const other = (when: When): When => (when === 0 ? 1 : 0);

export const both = <Each>(make: (when: When) => Each): Both<Each> => [make(0), make(1)];
