package lxdconn

import "encoding/binary"

// A transfer begins with the sender's offer, a protocol buffer that both products define alike. These are the fields
// that lead from it to the keys of the snapshots.
const (
	offerSnapshots = 5
	snapshotConfig = 2
	entryKey       = 1
)

// offerVolumeSize is a field of the offer that LXD leaves out for most volumes. The daemon of Incus 6.0.4 crashes without it.
const offerVolumeSize = 11

// The wire types that those messages use.
const (
	wireNumber = 0
	wireBytes  = 2
)

// AdoptOffer is Adopt for the snapshots in the offer of a transfer, which is the only place where their keys can be
// changed. The other messages of the control socket have none of these fields, and keep their meaning.
func (p *Product) AdoptOffer(message []byte) []byte {
	if p == Incus { // the last value of a field counts, so this is only a default
		message = append([]byte{offerVolumeSize<<3 | wireNumber, 0}, message...)
	}
	return editField(message, offerSnapshots, func(snapshot []byte) ([]byte, bool) {
		return editField(snapshot, snapshotConfig, p.adoptEntry), true
	})
}

func (p *Product) adoptEntry(entry []byte) (adopted []byte, keep bool) {
	adopted = editField(entry, entryKey, func(key []byte) ([]byte, bool) {
		name := p.Adopt(string(key))
		keep = name != ""
		return []byte(name), true
	})
	return adopted, keep
}

// editField replaces or drops each value of one field of a message. What it cannot read is left for the receiver to judge.
func editField(message []byte, field uint64, edit func(value []byte) (edited []byte, keep bool)) []byte {
	var result []byte
	for rest := message; len(rest) > 0; {
		tag, value, length := nextField(rest)
		if length == 0 {
			return message
		}
		whole := rest[:length]
		rest = rest[length:]
		if tag != field<<3|wireBytes {
			result = append(result, whole...)
			continue
		}
		edited, keep := edit(value)
		if keep {
			result = binary.AppendUvarint(result, tag)
			result = binary.AppendUvarint(result, uint64(len(edited)))
			result = append(result, edited...)
		}
	}
	return result
}

// nextField reads the first field of a message. Its length is zero if it cannot, and its value nil if it is a number.
func nextField(message []byte) (tag uint64, value []byte, length int) {
	tag, tagLength := binary.Uvarint(message)
	if tagLength <= 0 {
		return 0, nil, 0
	}
	number, numberLength := binary.Uvarint(message[tagLength:])
	if numberLength <= 0 {
		return 0, nil, 0
	}
	length = tagLength + numberLength
	rest := message[length:]
	wireType := tag & 7
	switch {
	case wireType == wireNumber:
		return tag, nil, length
	case wireType == wireBytes && number <= uint64(len(rest)):
		value = rest[:number]
		return tag, value, length + len(value)
	}
	return 0, nil, 0
}
