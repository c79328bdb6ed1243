/** Which connections a report is about. */
export type Selection = {readonly filter?: string};

/** All of it as one filter. Empty if it leaves nothing out. */
export const filterOf = ({filter = ''}: Selection): string => filter.trim();
