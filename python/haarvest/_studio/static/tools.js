// Frames from a video, and labels out.

import * as classes from "./classes.js";
import { $, answerTo, busy, html, say, toast } from "./dom.js";
import { known, post, readFolder, upload } from "./server.js";

$("grab").onclick = () => {
  const { videos } = known.folder;
  $("video-name").replaceChildren(...videos.map((name) => html("option", { value: name }, name)));
  $("own-videos").hidden = !videos.length;
  Object.assign($("video-file"), { required: !videos.length, value: "" });
  $("video-dialog").showModal();
};

$("video-dialog").onsubmit = () =>
  busy($("grab"), "Grabbing frames…", async () => {
    const [file] = $("video-file").files;
    const path = `frames/${Math.round(1000 * $("video-gap").value)}`;
    const { message } = await (file ? upload(path, "video", file) : post(path, { name: $("video-name").value }));
    toast(message);
    await readFolder();
  });

$("export").onclick = async () => {
  say("crops-text", `Each ${classes.current()} cut out, and patches of background`);
  if (!(await answerTo($("export-dialog")))) return;
  const kind = new FormData($("export-form")).get("kind");
  const path = kind === "crops" ? kind : `export/${kind}`;
  await busy($("export"), "Exporting…", async () => toast((await post(path, { name: classes.current() })).message));
};
