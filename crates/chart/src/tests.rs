use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;

use super::*;

const START_MS: i64 = 1_356_998_400_000;
const HOUR_MS: i64 = 3_600_000;

fn options(params: &[(&str, &str)]) -> Result<Options> {
    Options::parse(|name| params.iter().find(|(key, _)| *key == name).map(|(_, value)| *value))
}

/// A line whose values are spread over the first hour.
fn line(label: &str, values: &[f64]) -> Line {
    let time = |position: usize| START_MS + HOUR_MS * position as i64 / values.len() as i64;
    let points = values.iter().enumerate().map(|(position, &value)| (time(position), value)).collect();
    Line { label: label.to_owned(), side: Side::Left, points }
}

fn chart(lines: Vec<Line>, params: &[(&str, &str)]) -> Chart {
    let window = Window::new(START_MS, START_MS + HOUR_MS);
    Chart { window, zone: TimeZone::UTC, lines, notes: Vec::new(), options: options(params).unwrap() }
}

fn texts(chart: &Chart) -> Vec<String> {
    let svg = chart.to_svg().unwrap();
    let document = Document::parse(&svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
fn assert_shows(chart: &Chart, wanted: &[&str]) {
    let texts = texts(chart);
    assert!(wanted.iter().all(|wanted| texts.iter().any(|text| text == wanted)), "{wanted:?} in {texts:?}");
}

#[test]
fn markup_stays_text() {
    let hostile = r#"</text><script>"a"&'b'`id`"#;
    let mut chart = chart(vec![line(hostile, &[1.0, 2.0])], &[("title", hostile), ("ylabel", hostile)]);
    chart.notes.push(Note { time_ms: START_MS + 1000, text: hostile.to_owned() });
    assert_eq!(texts(&chart).iter().filter(|text| *text == hostile).count(), 4);
    assert!(!chart.to_svg().unwrap().contains("<script"));
}

#[test]
fn each_axis_takes_its_own_range_scale_and_format() {
    let right = Line { side: Side::from_plot_option("axis x1y2"), ..line("b", &[3.0, 0.0, 70_000.0]) };
    let params = [("yrange", "[0:100]"), ("yformat", "%.0f%%"), ("y2log", ""), ("y2label", "bytes")];
    let chart = chart(vec![line("a", &[40.0, 41.0]), right], &params);
    assert_shows(&chart, &["0%", "100%", "1", "100", "100k", "bytes", "a", "b (right)"]);
}

#[test]
fn times_are_round_in_the_given_zone() {
    let mut chart = chart(vec![line("a", &[1.0])], &[("xformat", "%25d%20%25H.%25M")]);
    chart.zone = TimeZone::get("Asia/Kathmandu").unwrap();
    assert_shows(&chart, &["01 06.00", "01 06.30", "2013-01-01 05:45 – 2013-01-01 06:45 +0545"]);
}

#[test]
fn a_long_legend_is_cut_and_can_be_left_out() {
    let lines: Vec<_> = (0..500).map(|host| line(&format!("cpu{{host=web{host}}}"), &[1.0])).collect();
    let shown = texts(&chart(lines.clone(), &[]));
    let named = shown.iter().filter(|text| text.starts_with("cpu")).count();
    assert!(named > 10 && shown.contains(&format!("and {} more", 500 - named)));
    assert!(!texts(&chart(lines, &[("nokey", "")])).iter().any(|text| text.starts_with("cpu")));
}

#[test]
fn a_dense_line_is_thinned_and_keeps_its_spike() {
    let mut values = vec![0.0; 200_000];
    values[123_457] = 1.0;
    let chart = chart(vec![line("a", &values)], &[("wxh", "400x300"), ("nokey", ""), ("bgcolor", "x000000")]);
    assert!(chart.to_svg().unwrap().len() < 20_000);
    let picture = Pixmap::decode_png(&chart.to_png().unwrap()).unwrap();
    assert_eq!((picture.width(), picture.height()), (400, 300));
    let is_blue = |x| picture.pixel(x, 100).is_some_and(|pixel| pixel.blue() > 120 && pixel.red() < 60);
    assert!((1..=4).contains(&(0..400).filter(|&x| is_blue(x)).count()));
}

#[test]
fn text_is_rasterised_without_system_fonts() {
    let png = |title| chart(Vec::new(), &[("wxh", "200x100"), ("title", title)]).to_png().unwrap();
    assert_ne!(png("Größe"), png("Размер"));
    assert_shows(&chart(Vec::new(), &[]), &["No data"]);
}

#[test]
fn a_bad_option_is_refused_by_name() {
    for (name, value) in [
        ("wxh", "99x100"),
        ("wxh", "30000x30000"),
        ("yrange", "[0:system('id')]"),
        ("y2range", "[5:1]"),
        ("yformat", "%n"),
        ("xformat", "%"),
        ("bgcolor", "x+12345"),
        ("key", "top; plot"),
        ("style", "boxes"),
        ("smooth", "very"),
    ] {
        let message = options(&[(name, value)]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("'{name}' was invalid: '{value}'")), "{message}");
    }
}

#[test]
fn any_options_and_values_give_an_error_or_a_well_formed_picture() {
    let choices: [(&str, &[&str]); 9] = [
        ("wxh", &["100x100", "4096x100", "640x480"]),
        ("yrange", &["[0:]", "[:-1e308]", "[1e-320:2e-320]", "[1e308:]", "[-1e308:1e308]", "[\"1\":*]"]),
        ("ylog", &[""]),
        ("yformat", &["%.99f", "%s%c%b%B", "%t%T%.0g", "é%e"]),
        ("xformat", &["%c", "%255Y\0"]),
        ("key", &["out center", "out left top box", "bottom horiz", "below"]),
        ("style", &["lines", "dots", "circles"]),
        ("smooth", &["csplines", "cnormal", "cumulative"]),
        ("title", &["\u{ffff}]]>", "\u{202e}é\n"]),
    ];
    let values = [0.0, -1.0, 1.0, 1.0 + f64::EPSILON, 5e-324, 1e-300, f64::MAX, f64::MIN, f64::NAN, 1e15, 1e15 + 1.0];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut params = Vec::new();
        for (name, texts) in choices {
            let text = texts[random.usize(..texts.len())];
            let cut = if random.u8(..20) == 0 { random.usize(..=text.len()) } else { 0 };
            params.extend(text.get(cut..).filter(|_| random.bool()).map(|text| (name, text)));
        }
        if options(&params).is_err() {
            continue;
        }
        let points: Vec<_> = (0..random.usize(..5)).map(|_| values[random.usize(..values.len())]).collect();
        let mut chart = chart(vec![line("a", &points)], &params);
        chart.window.end_ms = START_MS + (1 << random.u32(..42));
        let svg = chart.to_svg().unwrap();
        assert!(
            Document::parse(&svg).is_ok() && !svg.contains("NaN") && !svg.contains("inf"),
            "seed {seed}: {params:?}"
        );
        assert!(seed % 100 != 0 || chart.to_png().is_ok(), "seed {seed}");
    }
}
