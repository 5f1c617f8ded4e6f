import { z } from "zod";

export const DEFAULT_STATUS_PORT = 9464;

const port = z.int().min(0).max(65535);

export const threadSettingsSchema = z.object({
  /** The most threads that jobs run on. More jobs than this share them. Default 4. */
  jobThreads: z.int().min(1).max(256).default(4),
  /** A run fails when its thread holds more memory than this. Default 1024. */
  jobMegabytes: z.int().min(64).max(1_000_000).default(1024),
});

export const serviceSettingsSchema = z.strictObject({
  ...threadSettingsSchema.shape,
  /** The collector's port; 0 takes a free one. Default 8080. */
  port: port.default(8080),
  /** Default `127.0.0.1`. */
  host: z.string().min(1).default("127.0.0.1"),
  /** The port of the status page and the metrics. Default 9464, or a free one where that is taken or `port` is 0. */
  statusPort: port.optional(),
  /** Default `127.0.0.1`. The page asks for no password. */
  statusHost: z.string().min(1).default("127.0.0.1"),
  /** Whose X-Forwarded-For is believed: the number of proxies in front, or their addresses and ranges. Default none. */
  trustProxy: z
    .union(
      [z.int().min(0), z.array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]))],
      "Give the number of proxies, or their addresses or ranges",
    )
    .default(0),
  /** How long a stop may take. Default 25, within the 30 that container platforms allow. */
  drainSeconds: z.number().min(0).max(86_400).default(25),
  /** How often the outputs are read. Default 5. */
  reloadSeconds: z.number().positive().max(86_400).default(5),
  /** Holds the spool and the times of the last runs. Default `.fabdest/<workspace id>` in the working folder. */
  stateDir: z.string().min(1).optional(),
});
export type ServiceSettings = z.output<typeof serviceSettingsSchema>;
