"""Known answers. All identifiers here are invented."""

import nludiv
import pytest

MASKED = {
    "write to Jo.O'Neil+x@mail.acme.co.uk.": "write to name@example.com.",
    "jürgen@müller.de, bitte": "name@example.com, bitte",
    "请发到wang88@qq.com谢谢": "请发到name@example.com谢谢",
    "jo . li @ acme . com . thanks": "name @ example . com . thanks",
    "it is jo dot li forty two at hot mail dot co dot uk ok": "it is name at example dot com ok",
    "reach me at jo dot li at acme dot org": "reach me at name at example dot com",
    "use j o l i at a. o. l. dot com": "use name at example dot com",
    "jo [at] acme [dot] org": "name [at] example [dot] com",
    "my email is jo at acme.com": "my email is name at example.com",
    "pay jo.li77@okbank": "pay name@example",
    "call (415) 867-5309 x12": "call (202) 555-0100 x11",
    "call 415-867-5309 2 times": "call 202-555-0100 2 times",
    "at 10:30 415.867.5309": "at 10:30 202.555.0100",
    "+44 (0)20 7946 1234": "+44 (0)77 0090 0000",
    "ruf 030 1999-2005 am Montag an": "ruf 077 0090-0000 am Montag an",
    "06.12.34.56.78": "04.91.57.00.06",
    "sort code 72-13-98": "sort code 55-01-00",
    "٤١٥٨٦٧٥٣٠٩": "٢٠٢٥٥٥٠١٠٠",
    "电话一三八幺二三四五六七八": "电话一二零二五五五零一零零",
    "０３－１２３４－５６７８": "０４－９１５７－０００６",
    "eight six seven, five three oh nine": "five five five zero one zero zero",
    "double eight seven five three twenty six": "five five five zero one zero zero",
    "acht sechs sieben fünf drei null neun": "fünf fünf fünf null eins null null",
    "415 eight six seven 5309": "two zero two five five five zero one zero zero",
    "api_key=abcdefghijk": "api_key=example-123",
    r'["x\n4158675309", "j\u00fcrgen@acme.de"]': r'["x\n2025550100", "name@example.com"]',
    "RSSMRA85T10A562S": "XXXXXX90X00X001X",
    "card 5105 1051 0510 5100 12/27": "card 4000 0000 0000 0002 12/27",
    "3782-822463-10005": "3400-000000-00009",
    "DE89 3704 0044 0532 0130 00 from me": "DE36 0000 0000 0000 0000 00 from me",
    "be68 5390 0754 7034 then stop": "be54 0000 0000 0000 then stop",
    "ssn 536-22-8745": "ssn 900-00-0001",
    "AB 12 34 56 C": "XX 90 00 01 X",
    "010190A123B": "900000X001X",
    "order #100053468456": "order #900000000001",
    "from 83.12.200.7:8080": "from 192.0.2.1:8080",
    "2a03:2880:f12f:83:face:b00c:0:25de": "2001:db8::1",
    "3c:22:fb:91:0a:77": "00:00:5e:00:53:01",
    "sk-Zq81xLm2Pw94RtYv03Bn": "sk-a0a0a0a0a0a0a0a0a0a0",
    "see orders/7f3a9c2e51b84d06/status": "see orders/a0a0a0a0a0a0a0a0/status",
    "my password is Tr0ub4dor&3.": "my password is example-123.",
    "password:\nCorrect9Horse": "password:\nexample-123",
    "al@acme.org, jo@acme.org or jo at acme dot org": (
        "name@example.com, name2@example.com or name2 at example dot com"
    ),
    "415-867-5309 or 212-664-7665 or +14158675309": "202-555-0100 or 202-555-0101 or +12025550100",
    "Jo@acme.org is jo@acme.org": "name@example.com is Name@example.com",
    "48213377, not 90000001": "90000001, not 90000002",
    "5105 1051 0510 5100; 4111 1111 1111 1111": "4000 0000 0000 0002; 4000 0000 0000 0010",
    "my pin is 4892, I said 4892": "my pin is 9001, I said 9001",
    "k3Rt8pLm2Qx is a.io/w?v=k3Rt8pLm2Qx&otp=4892&s=x": "example is a.io/w?v=example&otp=9001&s=example2",
    "send $50 4158675309": "send $50 2025550100",
    '{"last_name": "Price", "q": "price, Price"}': '{"last_name": "Exampleson", "q": "price, Exampleson"}',
    '{"dob": "1955-03-07", "a": "03/07/55"}': '{"dob": "1900-01-23", "a": "01/23/1900"}',
    '{"dob": "1984-03-07", "a": "03/07/84"}': '{"dob": "1900-01-23", "a": "01/23/1900"}',
    "order 1751234567": "order 2025550100",
    "play rec_4158675309.wav": "play rec_2025550100.wav",
    '{ "pin" : 4892, "a": "\\u0034892 \\u00e9", "b": 1.50 }': '{ "pin" : 9001, "a": "9001 é", "b": 1.50 }',
    '{"jo@acme.org": {"firstName": "Mia"}, "id": "mia_7"}': (
        '{"name@example.com": {"firstName": "Robin"}, "id": "robin_7"}'
    ),
    '{"dob": "1990-04-05", "note": "born April 5th, 1990"}': (
        '{"dob": "1900-01-23", "note": "born January 23, 1900"}'
    ),
    '{"role": "user", "password": "user"}': '{"role": "user", "password": "example-123"}',
    '{"first_name": "May", "note": "May 20"}': '{"first_name": "Robin", "note": "May 20"}',
    '{"first_name": "Chen", "last_name": "Li", "note": "Chen Li, not li"}': (
        '{"first_name": "Robin", "last_name": "Exampleson", "note": "Robin Exampleson, not li"}'
    ),
    '{"first_name": "Ann", "last_name": "Brown", "file": "ann_brown_4", "eyes": "brown"}': (
        '{"first_name": "Robin", "last_name": "Exampleson", "file": "robin_exampleson_4", "eyes": "brown"}'
    ),
    '{"userId": "mia_kim_43", "note": "I am mia_kim_43", "to": {"user_id": "me"}}': (
        '{"userId": "example-123", "note": "I am example-123", "to": {"user_id": "me"}}'
    ),
    "got {'address1': '12 Elm Road', 'city': 'Rye'}": "got {'address1': '1 Example Street', 'city': 'Rye'}",
    "call 867 - 5309": "call 555 - 0100",
    "the pin is 4892": "the pin is 9001",
    "pin one two three four": "pin nine zero zero one",
    "(https://jo:pw@acme.org/a?user=jo&t=1)": "(https://name:secret@acme.org/a?user=example&t=1)",
}

ORDINARY = [
    *("at 10:30:15", "on 12/26/2018 10:30", "2024-01-15T10:30:00.123456+02:00", "15.01.2024", "20240115"),
    *("May 5 2024 10 30", "1/5/2024-1/9/2024", "1993-1997", "1066-1189", "2019 2020 2021", "0900-1730"),
    *("$1234567.89", "1,234,567", "1.234.567,89 €", "2 500 000", "1000000", "1234567 points", "3.14159265"),
    *("37.7749 -122.4194", "version 10.2.14.300", "120.0.6099.109", "1.2.3.4", "1920x1080", "WH1000XM4"),
    *("flights 1291 1303 at 0730 1245", "alarms at 6 30 7 30 8 30", "$999-1099", "March 2024 09 00"),
    *("flight BA2490 or UA 1234", "zip 94103", "in 10 20 30 minutes", "gpt-4o-mini-2024-07-18"),
    *("nineteen ninety nine or twenty twenty four", "seven thirty eight thirty nine thirty", "one two three"),
    *("look at amazon dot com", "tickets at shop.com", "at seven on the dot", "meet at some point in May"),
    *(
        "dinner @7 @TheCW",
        "live@wembley",
        "lodash@4.17.21",
        "https://acme.org/help#billing",
        "is it acme.com?",
    ),
    *("(1859 - 140) * 2 + (1679 - 101) * 2", "3 * 1200 - 450", "2500 - 1234 = 1266"),
    *("sort 10 20 30 40 50", "RGB 255 128 064", "3 14 1 59 2 6 5", "CVE-2021-44228", "ISO 27001-2013"),
    *("icon@2x.png", "open IMG_4821337.jpg", "events after 1751234567890", "a.io/list?page=2"),
    *('{"amount": 2450750, "memo": "2450750"}', '{"text": "$12345.67", "n": 1234567}', "name3@example.com"),
    *("my password is wrong", "reset the pin for my 401k", "GetWeatherForecast", "order_status_2024_v2"),
]


@pytest.mark.parametrize(("text", "expected"), MASKED.items())
def test_an_identifier_becomes_a_made_up_one_of_its_shape(text, expected):
    assert nludiv.mask([text, expected]) == [expected, expected]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert nludiv.mask([text]) == [text]


def test_anything_but_texts_is_refused():
    with pytest.raises(nludiv.InputError, match="list of strings"):
        nludiv.mask("jo@acme.org")
