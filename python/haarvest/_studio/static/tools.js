// Frames from a video, and crops out.

import * as classes from "./classes.js";
import { $, busy, html, toast } from "./dom.js";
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

$("export").onclick = () =>
  busy($("export"), "Exporting…", async () => toast((await post("crops", { name: classes.current() })).message));
