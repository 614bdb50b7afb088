//! What exiftool puts into a photo, it must not find on the other side.

use wa_tests::Bed;

use crate::{arrives, shell};

const TAGS: &str = "-GPSLatitude=52.5 -GPSLatitudeRef=N -XMP:City=Berlin -IPTC:By-line=Robin \
                    -Comment=Home -Model=Pixel -Orientation#=6";
const READ: &str = "exiftool -a -s3 -n -gps:all -xmp:all -iptc:all -Comment -Model -Orientation";
const PIXELS: &str = "ffmpeg -v error -i";

#[test]
fn a_photo_keeps_only_its_pixels_and_which_way_is_up() {
    let bed = Bed::linked();
    for name in ["a.jpg", "a.png"] {
        shell(
            &bed,
            &format!(
                "ffmpeg -v error -f lavfi -i testsrc=s=320x240 -frames:v 1 {name}; exiftool -q -m {TAGS} {name}"
            ),
        );
        assert!(shell(&bed, &format!("{READ} {name}")).contains("52.5"));
        let photo = arrives(&bed, &[name]).image_message;
        assert_eq!(shell(&bed, &format!("{READ} arrived")), "6\n", "{name}");
        assert_eq!((photo.width, photo.height), (Some(240), Some(320)));
        let [before, after] =
            [name, "arrived"].map(|file| shell(&bed, &format!("{PIXELS} {file} -f md5 -")));
        assert_eq!(before, after);

        arrives(&bed, &[name, "--as-file"]);
        shell(&bed, &format!("cmp {name} arrived"));
    }
}

#[test]
fn a_converted_video_has_no_position() {
    let bed = Bed::linked();
    shell(
        &bed,
        "ffmpeg -v error -f lavfi -i testsrc=d=1 -pix_fmt yuv420p -metadata location=+52.5+013.4/ a.mov",
    );
    let read = "exiftool -s3 -n -GPSLatitude";
    assert_eq!(shell(&bed, &format!("{read} a.mov")), "52.5\n");
    arrives(&bed, &["a.mov", "--convert"]);
    assert_eq!(shell(&bed, &format!("{read} arrived")), "");
}
