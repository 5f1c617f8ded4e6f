/** IP addresses, cut to their network: /24, or /48 for version 6. */

const V4 = /^((?:::ffff:)?(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3})(?:25[0-5]|2[0-4]\d|1?\d?\d)(?::\d{1,5}|\/32)?$/i;
/** With brackets and a port, with a zone, or as PostgreSQL writes one host. */
const V6 = /^\[?([\da-f]{0,4}:[\da-f:.]{2,40})(?:%[\w.]+)?(?:\](?::\d{1,5})?|\/128)?$/i;
const LIST_LENGTH = 1000;

function networkOf(address: string): string | undefined {
  const v4 = V4.exec(address)?.[1];
  if (v4) return `${v4}0`;
  const v6 = V6.exec(address)?.[1];
  if (!v6 || !URL.canParse(`http://[${v6}]`)) return undefined;
  const [head = "", tail = ""] = new URL(`http://[${v6}]`).hostname.slice(1, -1).split("::");
  const [before, after] = [head, tail].map((groups) => (groups === "" ? [] : groups.split(":"))) as [
    string[],
    string[],
  ];
  const groups = [...before, ...Array<string>(8 - before.length - after.length).fill("0"), ...after];
  return new URL(`http://[${groups.slice(0, 3).join(":")}::]`).hostname.slice(1, -1);
}

/** For one address, or a list such as a proxy's `X-Forwarded-For`, which may start with `unknown`. Undefined for any other text. */
export function maskedAddresses(text: string): string | undefined {
  if (text.length > LIST_LENGTH || !/^(?:[\d\sa-f[:]|unknown,)[\w\s.:,%[\]]*[.:]/i.test(text)) return undefined;
  const parts = text.split(",").map((part) => part.trim());
  const networks = parts.map(networkOf);
  return networks.some(Boolean) ? networks.map((network, index) => network ?? parts[index]).join(", ") : undefined;
}
