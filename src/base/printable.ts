/** Text from a capture or dump, with whatever a terminal would obey replaced by a visible mark. */
export const printable = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, '\ufffd');
