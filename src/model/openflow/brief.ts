/** Leaves out what fills lines and says nothing to people: the bytes for OVN's controller, and what most buckets share. */
export const briefly = (text: string): string =>
  text
    .replace(/(?<=userdata=(?:[\da-f]{2}\.){4})[\da-f.]+/g, '…')
    .replace(/bucket_id:\d+,|selection_method=dp_hash,/g, '');
