//! Files as people and spreadsheets save them.

use outboard::{ErrorKind, batch::Batch};

use super::Desk;

const PROMPT: &str = "{name} in {city}";

async fn run(name: &str, content: &[u8], prompt: &str) -> (Desk, outboard::Result<outboard::batch::Summary>) {
    let desk = Desk::new();
    desk.write(name, content);
    let batch = Batch::new(&desk.agent(), desk.path(name), desk.path("out.jsonl")).prompt(prompt).concurrency(1);
    let summary = batch.run().await;
    (desk, summary)
}

#[tokio::test]
async fn every_way_to_save_a_table_reads_alike() {
    let utf16 = "\u{feff}name\tcity\r\nZoë\tOslo\r\n\"A, \"\"B\"\"\"\t\"Two\r\nlines\"\r\n".encode_utf16();
    let utf16 = Vec::from_iter(utf16.flat_map(u16::to_le_bytes));
    let csv = [
        "name,city\nZoë,Oslo\n\"A, \"\"B\"\"\",\"Two\nlines\"",
        "\u{feff}name;city\r\nZoë;Oslo\r\n;\r\n\r\n\"A, \"\"B\"\"\";\"Two\r\nlines\"\r\n",
        "sep=|\rNAME | City|\rZoë | Oslo|\r\"A, \"\"B\"\"\"|\"Two\nlines\"|\r",
        "Report, May\n,,\n,name,city\n,Zoë,Oslo\n,name,city\n,\"A, \"\"B\"\"\",\"Two\nlines\",,\n",
    ];
    let lines =
        "\u{feff}{\"name\":\"Zoë\",\"city\":\"Oslo\"}\r\n\r\n {\"City\":\"Two\\nlines\",\"name\":\"A, \\\"B\\\"\"}";
    let files =
        csv.map(|text| ("in.csv", text.as_bytes())).into_iter().chain([("in.txt", &*utf16), ("in", lines.as_bytes())]);
    for (name, content) in files {
        let (desk, summary) = run(name, content, PROMPT).await;
        assert_eq!(summary.unwrap().progress.rows, 2, "{}", String::from_utf8_lossy(content));
        assert_eq!(desk.prompts_sent(), ["Zoë in Oslo", "A, \"B\" in Two\nlines"]);
    }
}

#[tokio::test]
async fn a_single_column_keeps_its_commas_and_its_repeats() {
    let (desk, _) = run("in.csv", b"prompt\nOne, two; three\nprompt\nSame\nSame\n", "{prompt}").await;
    assert_eq!(desk.prompts_sent(), ["One, two; three", "prompt", "Same", "Same"]);
}

#[tokio::test]
async fn a_bad_row_fails_alone() {
    let (desk, _) = run("in.csv", b"name,city,n\nA,Oslo\nB,Rome,1,2\n,,3\nZo\xeb,Bern,4\nC,,5\n", PROMPT).await;
    assert_eq!(desk.column("status"), ["done", "failed", "failed", "failed", "done"]);
    let errors = desk.column("error");
    for (row, reason) in [(1, "has 4 cells and the header 3"), (2, "`name` is empty"), (3, "not UTF-8")] {
        assert!(errors[row].as_str().unwrap().contains(reason), "{errors:?}");
    }

    let lines = b"{\"name\":1.10,\"city\":null,\"id\":18446744073709551617}\n{\"name\":\n[1]\n{\"name\":\"B\"}\n";
    let (desk, _) = run("in.jsonl", lines, PROMPT).await;
    assert!(
        desk.read("out.jsonl").starts_with(r#"{"name":1.10,"city":null,"id":18446744073709551617,"status":"done""#)
    );
    assert_eq!(desk.column("error")[1], "line 2 is not one JSON object: {\"name\":");
    assert_eq!(desk.column("error")[3], "the row has no `city`");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_as_rows_is_refused_and_nothing_is_left() {
    let long = format!("name,city\n{},Oslo\n", "x".repeat(17 << 20));
    let cases: [(&str, &[u8], &str); 10] = [
        ("in.csv", b" \n", "it is empty"),
        ("in.csv", b"name,city\n", "it has no rows"),
        ("in.csv", b"Title\nname;town\nA;Oslo\n", "no column `city`, only `name`, `town`"),
        ("in.csv", b"name,city,Name\nA,Oslo,B\n", "two columns named `name`"),
        ("in.csv", b"name,city\nA,Oslo\n\"B,Rome\nC,Bern\n", "opens a cell on line 3 is not closed"),
        ("in.csv", b"name,city\r\n\"B,Rome\r\n\"C\",Bern\r\n", "opens a cell on line 2 is not closed"),
        ("in.csv", long.as_bytes(), "line 2 is larger than the limit of 16 MiB"),
        ("in.xlsx", b"PK\x03\x04\x14\x00\x00", "save it as CSV"),
        ("in.json", b"[{\"name\":\"A\"}]", "one object on each line"),
        ("in.jsonl", b"{\n\"name\":\"A\"\n}\n", "no row can be run. In the first, line 1 is not one JSON object"),
    ];
    for (name, content, reason) in cases {
        let (desk, summary) = run(name, content, PROMPT).await;
        let error = summary.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(reason), "{error:?}");
        assert_eq!((std::fs::read_dir(desk.dir.path()).unwrap().count(), desk.prompts_sent().len()), (1, 0));
    }
}

#[tokio::test]
async fn the_output_has_every_column_once_and_the_inputs_byte_order_mark() {
    let desk = Desk::new();
    desk.write("in.csv", "\u{feff};prompt;a;a;\n7;Hi;1;2;\n");
    Batch::new(&desk.agent(), desk.path("in.csv"), desk.path("out.tsv")).run().await.unwrap();
    let written = desk.read("out.tsv");
    assert!(written.starts_with("\u{feff}column_1\tprompt\ta\ta_2\tstatus\ttext\t"), "{written}");
    assert!(written.contains("\n7\tHi\t1\t2\tdone\tRe: Hi\t"), "{written}");
}
