//! Reads OpenCV's two XML formats: that of `opencv_traincascade`, and the old one of `opencv_haartraining`.

use roxmltree::{Document, Node};

use super::Model;
use crate::{Error, Result, require};

/// This is twelve times the size of OpenCV's largest cascade.
const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 256;
/// OpenCV reads these words in any letter case, and `opencv_traincascade` sometimes writes them.
const NON_FINITE: [(&str, f64); 6] = [
    (".nan", f64::NAN),
    ("+.nan", f64::NAN),
    ("-.nan", f64::NAN),
    (".inf", f64::INFINITY),
    ("+.inf", f64::INFINITY),
    ("-.inf", f64::NEG_INFINITY),
];

impl Model {
    /// Returns the file's content, which [`super::Cascade::new`] goes on to check.
    pub fn from_xml(content: &[u8]) -> Result<Self> {
        require!(content.len() <= MAX_BYTES, "it is larger than a cascade may be ({} MB)", MAX_BYTES >> 20);
        let text = String::from_utf8_lossy(content);
        let text = without_comments(text.trim_start_matches('\u{feff}'));
        check_markup(&text)?;
        let document = Document::parse(text.trim())
            .map_err(|error| Error::Invalid(format!("its XML is damaged or cut short ({error})")))?;
        let storage = document.root_element();
        let root = storage.first_element_child().filter(|root| find(*root, "stages").is_some());
        let Some(root) = root.filter(|_| storage.has_tag_name("opencv_storage")) else {
            return Err(Error::Invalid("it is XML, but not an OpenCV cascade".into()));
        };
        let mut model = Self::default();
        if find(root, "size").is_some() { model.read_old(root) } else { model.read_new(root) }?;
        Ok(model)
    }

    fn read_new(&mut self, root: Node) -> Result<()> {
        let kind = child(root, "featureType")?.text().unwrap_or_default().trim().trim_matches('"');
        require!(kind == "HAAR" || kind == "LBP", "its features are {kind:.20}, and only HAAR and LBP can be run");
        let is_lbp = kind == "LBP";
        self.window = [whole(number(root, "width")?)?, whole(number(root, "height")?)?];
        for stage in items(child(root, "stages")?) {
            self.stage_thresholds.push(number(stage, "stageThreshold")? as f32);
            let trees = child(stage, "weakClassifiers")?;
            self.stage_sizes.push(items(trees).count() as i32);
            for tree in items(trees) {
                let (nodes, leaves) = (numbers(child(tree, "internalNodes")?)?, numbers(child(tree, "leafValues")?)?);
                let step = if is_lbp { 11 } else { 4 };
                let size = nodes.len() / step;
                require!(nodes.len() % step == 0, "a tree's <internalNodes> needs {step} numbers for each node");
                require!(leaves.len() == size + 1, "each tree needs one leaf more than it has nodes");
                self.tree_sizes.push(size as i32);
                self.leaves.extend(leaves.iter().map(|&leaf| leaf as f32));
                for node in nodes.chunks(step) {
                    self.nodes.push(wholes(node)?);
                    if is_lbp { self.subsets.push(wholes(&node[3..])?) } else { self.thresholds.push(node[3] as f32) }
                }
            }
        }
        for feature in items(child(root, "features")?) {
            match is_lbp {
                true => self.rects.push(wholes(&exactly::<4>(child(feature, "rect")?)?)?),
                false => self.read_haar_feature(feature)?,
            }
        }
        Ok(())
    }

    /// Stages run in their order whatever their `parent` and `next` say, as in OpenCV 4.
    fn read_old(&mut self, root: Node) -> Result<()> {
        self.window = wholes(&exactly::<2>(child(root, "size")?)?)?;
        for stage in items(child(root, "stages")?) {
            self.stage_thresholds.push(number(stage, "stage_threshold")? as f32);
            let trees = child(stage, "trees")?;
            self.stage_sizes.push(items(trees).count() as i32);
            for tree in items(trees) {
                let (first_leaf, size) = (self.leaves.len(), items(tree).count());
                for node in items(tree) {
                    let mut links = [0, 0, self.weights.len() as i32];
                    for (link, [leaf, branch]) in
                        links.iter_mut().zip([["left_val", "left_node"], ["right_val", "right_node"]])
                    {
                        if find(node, leaf).is_some() {
                            *link = -((self.leaves.len() - first_leaf) as i32);
                            self.leaves.push(number(node, leaf)? as f32);
                        } else {
                            *link = whole(number(node, branch)?)?;
                            require!(*link > 0, "a tree is cyclic: its <{branch}> leads back to {link}");
                        }
                    }
                    self.nodes.push(links);
                    self.thresholds.push(number(node, "threshold")? as f32);
                    self.read_haar_feature(child(node, "feature")?)?;
                }
                require!(
                    self.leaves.len() - first_leaf == size + 1,
                    "a tree is cyclic, or has nodes that it never reaches"
                );
                self.tree_sizes.push(size as i32);
            }
        }
        Ok(())
    }

    fn read_haar_feature(&mut self, feature: Node) -> Result<()> {
        let (mut rects, mut weights) = ([[0; 4]; 3], [0.0; 3]);
        for (index, rect) in items(child(feature, "rects")?).enumerate() {
            require!(index < 3, "a feature has more than 3 rectangles");
            let values = exactly::<5>(rect)?;
            (rects[index], weights[index]) = (wholes(&values)?, values[4] as f32);
        }
        self.rects.extend(rects);
        self.weights.push(weights);
        self.tilted.push(find(feature, "tilted").is_some() && number(feature, "tilted")? != 0.0);
        Ok(())
    }
}

/// OpenCV allows what XML does not: `--` inside a comment. Line ends stay, for the places in error messages.
fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once("<!--") {
        let (comment, after) = rest.split_once("-->").unwrap_or((rest, ""));
        kept.push_str(before);
        kept.push(' ');
        kept.extend(comment.matches('\n'));
        text = after;
    }
    kept + text
}

/// Refuses what would cost the parser too much: it recurses into elements, and compares attributes in pairs.
fn check_markup(text: &str) -> Result<()> {
    let (mut depth, mut attributes, bytes) = (0usize, 0, text.as_bytes());
    let mut is_opening = false;
    for (at, &byte) in bytes.iter().enumerate().filter(|(_, byte)| matches!(byte, b'<' | b'>' | b'=')) {
        match (byte, bytes.get(at + 1)) {
            (b'<', Some(b'!')) => {
                return Err(Error::Invalid(
                    "it declares a document type, entities or CDATA, which no cascade does".into(),
                ));
            }
            (b'<', Some(b'?')) => is_opening = false,
            (b'<', Some(b'/')) => (depth, is_opening) = (depth.saturating_sub(1), false),
            (b'<', _) => (depth, is_opening) = (depth + 1, true),
            // An attribute may hide markup, so only a tag without any counts as closing itself.
            (b'=', _) => (attributes, is_opening) = (attributes + 1, false),
            _ => depth -= usize::from(std::mem::take(&mut is_opening) && bytes[at - 1] == b'/'),
        }
        require!(depth <= MAX_DEPTH, "it is not an OpenCV cascade: its elements nest more than {MAX_DEPTH} deep");
        require!(
            attributes <= MAX_ATTRIBUTES,
            "it is not an OpenCV cascade: it has more than {MAX_ATTRIBUTES} attributes"
        );
    }
    require!(
        text.matches("<?").count() <= MAX_DEPTH,
        "it is not an OpenCV cascade: it is full of processing instructions"
    );
    Ok(())
}

fn items<'a, 'b>(parent: Node<'a, 'b>) -> impl Iterator<Item = Node<'a, 'b>> {
    parent.children().filter(Node::is_element)
}

fn find<'a, 'b>(parent: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    items(parent).find(|node| node.tag_name().name() == name)
}

fn child<'a, 'b>(parent: Node<'a, 'b>, name: &str) -> Result<Node<'a, 'b>> {
    find(parent, name).ok_or_else(|| wrong(parent, &format!("lacks <{name}>")))
}

fn wrong(node: Node, problem: &str) -> Error {
    let line = node.document().text_pos_at(node.range().start).row;
    Error::Invalid(format!("<{:.40}> in line {line} {problem}", node.tag_name().name()))
}

fn numbers(node: Node) -> Result<Vec<f64>> {
    let parse = |word: &str| {
        if let Some(&(_, value)) = NON_FINITE.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)) {
            return Ok(value);
        }
        match word.parse::<f64>() {
            Ok(value) if (value as f32).is_finite() => Ok(value),
            Ok(_) => Err(wrong(node, &format!("holds '{word:.20}', which is not finite as a 32-bit float"))),
            Err(_) => Err(wrong(node, &format!("holds '{word:.20}', which is no number"))),
        }
    };
    node.text().unwrap_or_default().split_ascii_whitespace().map(parse).collect()
}

fn exactly<const N: usize>(node: Node) -> Result<[f64; N]> {
    numbers(node)?.try_into().map_err(|found: Vec<_>| wrong(node, &format!("holds {} numbers, not {N}", found.len())))
}

fn number(parent: Node, name: &str) -> Result<f64> {
    Ok(exactly::<1>(child(parent, name)?)?[0])
}

fn whole(value: f64) -> Result<i32> {
    require!(f64::from(value as i32) == value, "it holds {value:?} where a 32-bit whole number belongs");
    Ok(value as i32)
}

fn wholes<const N: usize>(values: &[f64]) -> Result<[i32; N]> {
    let mut wholes = [0; N];
    for (out, &value) in wholes.iter_mut().zip(values) {
        *out = whole(value)?;
    }
    Ok(wholes)
}
