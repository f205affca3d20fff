fn main() {
    let text = Vec::from_iter(std::env::args().skip(1)).join(" ");
    let mut ranked = tally::rank::rank(&text);
    ranked.truncate(10);
    print!("{}", tally::chart::draw(&ranked));
}
