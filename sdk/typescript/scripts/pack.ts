// Packs the SDK, and the binary that OUTBOARD_BINARY names as this platform's engine: `npm run pack -- FOLDER`.

import { execFileSync } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [binary, folder] = [process.env.OUTBOARD_BINARY, resolve(process.argv[2] ?? "build")];
if (!binary) throw new Error("set OUTBOARD_BINARY to the engine to pack");
const here = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const manifest = JSON.parse(await readFile(here("package.json"), "utf8")) as Record<string, string>;

/** `files` gives the source of each path in the package. */
async function pack(fields: object, files: Record<string, string>): Promise<void> {
  const staging = await mkdtemp(join(tmpdir(), "outboard-pack-"));
  const licences = ["../../LICENSE-MIT", "../../LICENSE-APACHE"].map((path) => [basename(path), here(path)] as const);
  for (const [path, from] of [...Object.entries(files), ...licences])
    await cp(from, join(staging, path), { recursive: true });
  await writeFile(join(staging, "package.json"), JSON.stringify(fields, null, 2));
  execFileSync("npm", ["pack", "--silent", "--pack-destination", folder], { cwd: staging, stdio: "inherit" });
  await rm(staging, { recursive: true });
}

const { version, license } = manifest;
const engine = `@outboard/engine-${process.platform}-${process.arch}`;
const description = "The engine of @outboard/sdk";
await pack(
  { name: engine, version, license, description, os: [process.platform], cpu: [process.arch] },
  { [basename(binary).endsWith(".exe") ? "outboard.exe" : "outboard"]: binary },
);
await pack(
  { ...manifest, scripts: undefined, devDependencies: undefined, optionalDependencies: { [engine]: version } },
  { dist: here("dist"), "README.md": here("README.md") },
);
